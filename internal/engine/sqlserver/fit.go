package sqlserver

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidemark/tidemark/internal/change"
)

var (
	errRange   = errors.New("it is out of range")
	errRounded = errors.New("it would be rounded")
	uuidForm   = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

// Fit checks every limit itself, as the driver's bulk copy wraps, rounds and clamps.
func (sqlserver) Fit(from, to change.Type) func(change.Value) (change.Value, error) {
	if from == to {
		return func(v change.Value) (change.Value, error) { return v, nil }
	}
	base := baseOf(to)
	return func(v change.Value) (change.Value, error) {
		v, err := change.Convert(v, from, to)
		if err != nil {
			return v, err
		}
		if to.Kind == change.KindUUID {
			v = change.Text(strings.ToLower(v.Text()))
		}
		return v, checkLimits(v, to, base)
	}
}

// checkLimits checks what [change.Type] cannot say.
func checkLimits(v change.Value, to change.Type, base string) error {
	switch text := v.Text(); to.Kind {
	case change.KindInteger:
		if base == "tinyint" && (v.Int() < 0 || v.Int() > math.MaxUint8) {
			return errRange
		}
	case change.KindFloat:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return errRange
		}
	case change.KindDecimal:
		return checkDecimal(text, base)
	case change.KindDate, change.KindTimestamp, change.KindInstant:
		return checkMoment(text, base)
	case change.KindUUID:
		if !uuidForm.MatchString(text) {
			return errors.New("it is not a UUID")
		}
	case change.KindBinary:
		if base == "binary" && len(text) < to.Size {
			return errors.New("it would be padded with zeros")
		}
	case change.KindText:
		if to.Size > 0 && len(text) > to.Size {
			if units := len(utf16.Encode([]rune(text))); units > to.Size {
				return fmt.Errorf("it is %d UTF-16 units long", units)
			}
		}
	}
	return nil
}

func checkDecimal(text, base string) error {
	if change.IsNonFinite(text) {
		return errRange
	}
	if base != "money" && base != "smallmoney" {
		return nil
	}
	// Money is a count of ten-thousandths.
	amount, _ := new(big.Rat).SetString(text)
	count := amount.Mul(amount, big.NewRat(10_000, 1)).Num()
	if !count.IsInt64() || base == "smallmoney" && count.Int64() != int64(int32(count.Int64())) {
		return errRange
	}
	return nil
}

func checkMoment(text, base string) error {
	moment, _, parsed := change.ParseTimestamp(text)
	switch year := moment.Year(); {
	case !parsed, year < 1, base == "datetime" && year < 1753,
		base == "smalldatetime" && (year < 1900 || !moment.Before(time.Date(2079, time.June, 7, 0, 0, 0, 0, time.UTC))):
		return errRange
	case base == "smalldatetime" && moment.Second() != 0:
		return errRounded
	}
	// A datetime counts in steps of 1/300 s.
	if step := moment.Nanosecond() / 1e6 % 10; base == "datetime" && step != 0 && step != 3 && step != 7 {
		return errRounded
	}
	return nil
}
