package history

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

const digestSize = 16

// digest is what the index holds of a key, however wide it is. Gaps have that of no key.
func (b *Book) digest(columns []Column, key change.Row) change.Value {
	spelled := change.Row{b.id()}
	for i, v := range key {
		spelled = append(spelled, spell(v, columns[i].Type))
	}
	sum := sha256.Sum256(spelled.Encode(nil))
	return change.Bytes(string(sum[:digestSize]))
}

// spell gives a key's value, stored or typed, the one text that it is found by.
func spell(v change.Value, t change.Type) change.Value {
	switch v.Class() {
	case change.ClassInt, change.ClassFloat:
		return change.Text(v.String())
	case change.ClassText:
		if _, fraction, ok := change.SplitDecimal(v.Text()); ok && fraction != "" && t.Kind == change.KindDecimal {
			return change.Text(strings.TrimSuffix(strings.TrimRight(v.Text(), "0"), "."))
		}
		if at, _, ok := change.ParseTimestamp(v.Text()); ok && !t.Loose && (t.Kind == change.KindTimestamp || t.Kind == change.KindInstant) {
			return change.Text(at.UTC().Format(change.TimestampLayout))
		}
	default:
	}
	return v
}

// ParseKey reads a whole key from terms of the form COLUMN=VALUE.
func (b *Book) ParseKey(terms []string) (change.Row, error) {
	columns := b.Layout().Key
	names := engine.Map(columns, func(c Column) string { return c.Name })
	key := make(change.Row, len(columns))
	for _, term := range terms {
		name, text, ok := strings.Cut(term, "=")
		if !ok {
			return nil, change.Invalidf("%q is not COLUMN=VALUE; the key is %s", term, change.QuoteAll(names))
		}
		i, err := change.Match("key column", name, names)
		if err != nil {
			return nil, err
		}
		if !key[i].IsNull() {
			return nil, change.Invalidf("key column %q is given twice; ask for one record at a time", names[i])
		}
		if key[i], err = parseValue(text, columns[i].Type); err != nil {
			return nil, change.Invalidf("%q is no value of key column %q, whose kind is %s", text, names[i], columns[i].Type.Kind)
		}
	}
	if i := slices.IndexFunc(key, change.Value.IsNull); i >= 0 {
		return nil, change.Invalidf("key column %q has no value; give one --key for each of %s", names[i], change.QuoteAll(names))
	}
	return key, nil
}

func parseValue(text string, t change.Type) (change.Value, error) {
	typed := change.Text(text)
	if digits, isHex := strings.CutPrefix(text, "0x"); isHex && (t.Kind == change.KindBinary || t.Kind == change.KindAny) {
		data, err := hex.DecodeString(digits)
		return change.Bytes(string(data)), err
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && t.Kind == change.KindAny && change.Int(n).String() == text {
		return change.Int(n), nil
	}
	switch {
	case t.Kind == change.KindUUID && !t.Loose:
		return change.Text(strings.ToLower(text)), nil
	case slices.Contains([]change.Kind{change.KindBool, change.KindInteger, change.KindDecimal, change.KindFloat, change.KindBinary}, t.Kind):
		if v, err := change.Convert(typed, change.Type{Kind: change.KindDecimal}, change.Type{Kind: t.Kind}); err == nil || !t.Loose {
			return v, err
		}
	}
	return typed, nil
}

// padded returns a key as columns of fixed width would hold it.
func padded(columns []Column, key change.Row) change.Row {
	key = slices.Clone(key)
	for i, column := range columns {
		if missing := column.Type.Size - utf8.RuneCountInString(key[i].Text()); column.Type.Kind == change.KindText && missing > 0 {
			key[i] = change.Text(key[i].Text() + strings.Repeat(" ", missing))
		}
	}
	return key
}
