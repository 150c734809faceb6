package format

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/change"
)

// XMLNamespace is the attribute that a document's outermost element needs, for xsi:nil.
const XMLNamespace = `xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"`

// XMLName spells any name as an element's, as SQL/XML does: "No." stays, and
// "Unit Price" is Unit_x0020_Price. Of the letters outside ASCII, only those
// that every edition of XML 1.0 allows stay as they are.
func XMLName(name string) string {
	var escaped strings.Builder
	for i, r := range name {
		letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= 'À' && r <= 'ÿ' && r != '×' && r != '÷' ||
			r >= 'А' && r <= 'я' || r >= 0x4E00 && r <= 0x9FA5
		switch {
		case letter, r == '_' && !strings.HasPrefix(name[i:], "_x"), i > 0 && (r >= '0' && r <= '9' || r == '-' || r == '.'):
			escaped.WriteRune(r)
		case r > 0xFFFF:
			fmt.Fprintf(&escaped, "_x%08X_", r)
		default:
			fmt.Fprintf(&escaped, "_x%04X_", r)
		}
	}
	return escaped.String()
}

// AppendXML writes what goes inside a record's element: an element for each
// field, then one for each row of each child, named after the child.
func (l *Layout) AppendXML(buf []byte, r *Record) (_ []byte, err error) {
	for i := l.Inherited; i < len(r.Row); i++ {
		if buf, err = AppendElement(buf, l.xmlNames[i], r.Row[i], l.Columns[i].Type); err != nil {
			return buf, l.blame(i, err)
		}
	}
	for i, rows := range r.Children {
		name := XMLName(l.Children[i].Child)
		for _, row := range rows {
			if buf, err = l.Children[i].AppendXML(append(append(append(buf, '<'), name...), '>'), row); err != nil {
				return buf, err
			}
			buf = appendEndTag(buf, name)
		}
	}
	return buf, nil
}

// AppendElement writes one value under a name from [XMLName]. NULL is xsi:nil.
// Binary, and text with a character that XML cannot hold, is marked as base64.
func AppendElement(buf []byte, name string, v change.Value, t change.Type) ([]byte, error) {
	buf = append(append(buf, '<'), name...)
	if v.IsNull() {
		return append(buf, ` xsi:nil="true"/>`...), nil
	}
	text, err := Plain(v, t)
	switch {
	case err != nil:
		return buf, err
	case v.Class() == change.ClassBytes:
		buf = append(append(buf, ` encoding="base64">`...), text...)
	case strings.ContainsFunc(text, outsideXML):
		buf = base64.StdEncoding.AppendEncode(append(buf, ` encoding="base64">`...), []byte(text))
	default:
		buf = append(append(buf, '>'), xmlEscapes.Replace(text)...)
	}
	return appendEndTag(buf, name), nil
}

// Line ends are escaped because a parser would normalise them.
var xmlEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#xD;", "\n", "&#xA;")

func outsideXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func appendEndTag(buf []byte, name string) []byte {
	return append(append(append(buf, "</"...), name...), '>')
}

// Plain spells a value as JSON does, without quotes or escapes. NULL is empty.
func Plain(v change.Value, t change.Type) (string, error) {
	switch v.Class() {
	case change.ClassNull:
		return "", nil
	case change.ClassBytes:
		return base64.StdEncoding.EncodeToString([]byte(v.Text())), nil
	case change.ClassText:
		if !utf8.ValidString(v.Text()) {
			return "", ErrNotUTF8
		}
		return Text(v.Text(), t), nil
	default:
		if t.Kind == change.KindBool && (v == change.Int(0) || v == change.Int(1)) {
			return strconv.FormatBool(v.Int() == 1), nil
		}
		return v.String(), nil
	}
}
