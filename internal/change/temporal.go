package change

import (
	"bytes"
	"errors"
	"strings"
	"time"
)

// The layouts of dates and times in a [Value].
const (
	DateLayout      = "2006-01-02"
	TimeLayout      = "15:04:05.999999999"
	TimestampLayout = DateLayout + " " + TimeLayout
	InstantLayout   = TimestampLayout + "-07:00"
)

var errNotTemporal = errors.New("it is not a date or time in ISO 8601 form")

func toTemporal(v Value, from, to Type) (Value, error) {
	if from.Kind == to.Kind && from.Engine == to.Engine && !from.Loose {
		return v, checkSeconds(v, to)
	}
	t, err := ToTime(v, from, to)
	switch {
	case err != nil:
		return v, err
	case to.Kind == KindInstant:
		return inUTC(t, "+00:00"), nil
	case to.Kind == KindTimestamp:
		return inUTC(t, ""), nil
	case to.Kind == KindTime:
		return Text(t.Format(TimeLayout)), nil
	default:
		return Text(t.Format(DateLayout)), nil
	}
}

// ToTime is [Convert] to a date or a time, for a caller that needs no text. A time of day is on 1 January 1970.
func ToTime(v Value, from, to Type) (time.Time, error) {
	if err := checkSeconds(v, to); err != nil {
		return time.Time{}, err
	}
	if to.Kind == KindTime {
		t, ok := parseAny(v.text, "15:04:05", "15:04")
		if !ok {
			return t, errNotTemporal
		}
		return t.AddDate(1970, 0, 0), nil
	}
	t, zoned, ok := ParseTimestamp(v.text)
	_, offset := t.Zone()
	switch {
	case !ok:
		return t, errNotTemporal
	case to.Kind == KindInstant && !zoned && !from.Loose:
		return t, errors.New("it has no time zone")
	case to.Kind != KindInstant && offset != 0:
		return t, errors.New("its time zone would be lost")
	case to.Kind == KindDate && !t.Equal(t.Truncate(24*time.Hour)):
		return t, errors.New("its time of day would be lost")
	default:
		return t, nil
	}
}

func checkSeconds(v Value, to Type) error {
	switch {
	case v.class != ClassText:
		return errNotTemporal
	case secondDigits(v.text) > to.Scale:
		return errors.New("its seconds would be rounded")
	default:
		return nil
	}
}

// inUTC spells a time as [TimestampLayout] does, and adds a zone. The standard
// library reads and writes RFC 3339 several times as fast as any other layout.
func inUTC(t time.Time, zone string) Value {
	text := t.UTC().AppendFormat(make([]byte, 0, 48), time.RFC3339Nano)
	text[bytes.IndexByte(text, 'T')] = ' '
	return Text(string(append(text[:len(text)-len("Z")], zone...)))
}

// ParseTimestamp reads an ISO 8601 date, with or without a time and a zone.
// Without a zone the time is in UTC.
func ParseTimestamp(text string) (t time.Time, zoned, ok bool) {
	const end = len(DateLayout)
	if len(text) <= end || text[end] != ' ' && text[end] != 'T' {
		t, ok = parseAny(text, DateLayout)
		return t, false, ok
	}
	clock, zone := strings.TrimLeft(text[end+1:], " "), "Z"
	zoned = strings.ContainsAny(clock, "+-Z")
	if zoned {
		zone = ""
	}
	t, ok = parseAny(text[:end]+"T"+clock+zone, time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07")
	return t, zoned && ok, ok
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// secondDigits counts the significant digits after the point.
func secondDigits(text string) int {
	_, fraction, _ := strings.Cut(text, ".")
	if end := strings.IndexFunc(fraction, func(r rune) bool { return r < '0' || r > '9' }); end >= 0 {
		fraction = fraction[:end]
	}
	return len(strings.TrimRight(fraction, "0"))
}
