package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/tidemark/tidemark/internal/change"
)

// Most readers turn a decimal of more digits into a float. One declared without
// a size gets them all, with defaultScale after the point.
const (
	maxPrecision = 38
	defaultScale = 18
)

const unsizedFix = "add `unsized_decimals: text` to the export to keep every digit"

func isUnsized(t change.Type) bool { return t.Kind == change.KindDecimal && t.Size == 0 }

// Advise warns of a shape's decimals that may have more digits than their Parquet type. It
// passes over SQLite's, which are floats and seldom do.
func (f Parquet) Advise(shape *change.Shape) []string {
	var unsized []string
	for _, part := range shape.Parts {
		for _, column := range part.Columns[part.Inherited:] {
			if isUnsized(column.Type) && !column.Type.Loose {
				unsized = append(unsized, column.Name)
			}
		}
	}
	if unsized == nil || f.UnsizedAsText {
		return nil
	}
	return []string{fmt.Sprintf("entity %q has decimals of no declared size (%s), and a value that does not fit "+
		"Parquet's DECIMAL(%d,%d) stops it; %s", shape.Entity, change.QuoteAll(unsized), maxPrecision, defaultScale, unsizedFix)}
}

const secondsPerDay = 24 * 60 * 60

var errOutOfRange = errors.New("it is out of range")

// ParquetColumn is how Parquet stores a column.
type ParquetColumn struct {
	// Node is the column's type in a schema.
	Node parquet.Node
	// encode takes a value of the type from that is not NULL.
	from   change.Type
	encode parquetEncode
	decode func(parquet.Value) change.Value
}

type parquetEncode func(change.Value) (parquet.Value, error)

// Column returns how a column of the given type is stored.
func (f Parquet) Column(from change.Type) ParquetColumn {
	if f.UnsizedAsText && isUnsized(from) {
		from.Kind = change.KindText
	}
	c := ParquetColumn{from: from}
	c.Node, c.encode = parquetTypeOf(from, storedType(from))
	c.decode = ParquetDecoder(c.Node.Type())
	return c
}

// Encode never rounds: it fails, and says what to do.
func (c *ParquetColumn) Encode(v change.Value) (parquet.Value, error) {
	if v.IsNull() {
		return parquet.NullValue(), nil
	}
	value, err := c.encode(v)
	if err == nil {
		return value, nil
	}
	fix := "mend the value, or round it or cast it to text in a computed field"
	if isUnsized(c.from) {
		fix = unsizedFix + ", or round the value in a computed field"
	}
	return value, fmt.Errorf("%s does not fit Parquet's %s: %w; %s", v, c.Node.Type(), err, fix)
}

// Decode reverses Encode.
func (c *ParquetColumn) Decode(v parquet.Value) change.Value {
	if v.IsNull() {
		return change.Value{}
	}
	return c.decode(v)
}

// storedType is the nearest type that Parquet has. Times count microseconds, which
// reach any year, unless the type declares finer seconds.
func storedType(from change.Type) change.Type {
	to := change.Type{Kind: from.Kind}
	switch from.Kind {
	case change.KindTime, change.KindTimestamp, change.KindInstant:
		to.Scale = microseconds
		if from.Scale > microseconds && !from.Loose {
			to.Scale = nanoseconds
		}
	case change.KindDecimal:
		to.Size, to.Scale = maxPrecision, defaultScale
		if from.Size != 0 {
			to.Scale = max(from.Scale, 0)
			to.Size = max(from.Size-from.Scale, 0) + to.Scale
		}
		if to.Size > maxPrecision {
			return change.Type{Kind: change.KindText}
		}
	case change.KindBool, change.KindInteger, change.KindFloat, change.KindBinary, change.KindDate:
	default:
		to.Kind = change.KindText
	}
	return to
}

// The digits after the point of a time's seconds.
const microseconds, nanoseconds = 6, 9

func parquetTypeOf(from, to change.Type) (parquet.Node, parquetEncode) {
	converted := func(encode parquetEncode) parquetEncode {
		return func(v change.Value) (parquet.Value, error) {
			v, err := change.Convert(v, from, to)
			if err != nil {
				return parquet.Value{}, err
			}
			return encode(v)
		}
	}
	switch to.Kind {
	case change.KindBool:
		return parquet.Leaf(parquet.BooleanType), converted(encodeBool)
	case change.KindInteger:
		return parquet.Int(64), converted(encodeInteger)
	case change.KindFloat:
		return parquet.Leaf(parquet.DoubleType), converted(encodeFloat)
	case change.KindBinary:
		return withShortBounds(parquet.Leaf(parquet.ByteArrayType)), converted(encodeBytes)
	case change.KindDate:
		return parquet.Date(), func(v change.Value) (parquet.Value, error) {
			t, err := change.ToTime(v, from, to)
			return parquet.Int32Value(int32(t.Unix() / secondsPerDay)), err
		}
	case change.KindTime, change.KindTimestamp, change.KindInstant:
		return parquetTemporal(from, to)
	case change.KindDecimal:
		node, encode := parquetDecimal(to.Size, to.Scale)
		return node, converted(encode)
	default:
		return withShortBounds(parquet.String()), converted(encodeBytes)
	}
}

func encodeBool(v change.Value) (parquet.Value, error) {
	return parquet.BooleanValue(v.Int() == 1), nil
}
func encodeInteger(v change.Value) (parquet.Value, error) { return parquet.Int64Value(v.Int()), nil }
func encodeFloat(v change.Value) (parquet.Value, error)   { return parquet.DoubleValue(v.Float()), nil }
func encodeBytes(v change.Value) (parquet.Value, error) {
	return parquet.ByteArrayValue([]byte(v.Text())), nil
}

func parquetTemporal(from, to change.Type) (parquet.Node, parquetEncode) {
	unit, count, at := parquet.Microsecond, time.Time.UnixMicro, time.UnixMicro
	if to.Scale == nanoseconds {
		unit, count = parquet.Nanosecond, time.Time.UnixNano
		at = func(n int64) time.Time { return time.Unix(0, n) }
	}
	node := parquet.TimestampAdjusted(unit, to.Kind == change.KindInstant)
	if to.Kind == change.KindTime {
		node = parquet.TimeAdjusted(unit, false)
	}
	return node, func(v change.Value) (parquet.Value, error) {
		t, err := change.ToTime(v, from, to)
		if err == nil && !at(count(t)).Equal(t) {
			err = errOutOfRange
		}
		return parquet.Int64Value(count(t)), err
	}
}

// parquetDecimal stores the digits as a big-endian two's complement of the fewest bytes.
func parquetDecimal(precision, scale int) (parquet.Node, parquetEncode) {
	length := powerOfTen(precision).BitLen()/8 + 1
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*length))
	zeros := strings.Repeat("0", scale)
	return parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(length)), func(v change.Value) (parquet.Value, error) {
		whole, fraction, _ := strings.Cut(v.Text(), ".")
		digits := whole + (fraction + zeros)[:scale]
		if small, err := strconv.ParseInt(digits, 10, 64); err == nil && length <= 8 {
			return parquet.FixedLenByteArrayValue(binary.BigEndian.AppendUint64(nil, uint64(small))[8-length:]), nil
		}
		n, finite := new(big.Int).SetString(digits, 10)
		if !finite {
			return parquet.Value{}, errOutOfRange
		}
		if n.Sign() < 0 {
			n.Add(n, modulus)
		}
		return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, length))), nil
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
