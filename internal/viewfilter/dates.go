package viewfilter

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var dateTerm = regexp.MustCompile(`^([+-]?)(?:(\d{1,4})(WD|[DWMQY])|(WD|[DWMQY])(\d{1,4})|C(WD|[DWMQY]))`)

// CalcDate applies a date formula, such as -7D or CM+10D, to a date.
func CalcDate(formula string, date time.Time) (time.Time, error) {
	rest := strings.ToUpper(strings.ReplaceAll(strings.Trim(formula, "<> "), " ", ""))
	for first := true; rest != ""; first = false {
		term := dateTerm.FindStringSubmatch(rest)
		if term == nil || !first && term[1] == "" {
			return date, fmt.Errorf("%q is not a date formula; write terms such as -7D, CM or WD1, with a sign between them", formula)
		}
		rest = rest[len(term[0]):]
		sign, valid := 1, true
		if term[1] == "-" {
			sign = -1
		}
		n, _ := strconv.Atoi(term[2] + term[5])
		switch {
		case term[3] != "":
			date = add(date, sign*n, term[3])
		case term[4] != "":
			date, valid = seek(date, sign, n, term[4])
		case sign < 0:
			date = periodStart(date, term[6])
		default:
			date = add(periodStart(date, term[6]), 1, term[6]).AddDate(0, 0, -1)
		}
		if !valid || date.Year() < 1 || date.Year() > 9999 {
			return date, fmt.Errorf("%s is out of range in the date formula %q", term[0], formula)
		}
	}
	return date, nil
}

var monthsIn = map[string]int{"M": 1, "Q": 3, "Y": 12}

func add(date time.Time, n int, unit string) time.Time {
	switch unit {
	case "D", "WD":
		return date.AddDate(0, 0, n)
	case "W":
		return date.AddDate(0, 0, 7*n)
	default:
		return onDay(periodStart(date, "M").AddDate(0, n*monthsIn[unit], 0), date.Day())
	}
}

// onDay returns a day of the month that starts on first, or its last if it is shorter.
func onDay(first time.Time, day int) time.Time {
	return first.AddDate(0, 0, min(day, first.AddDate(0, 1, -1).Day())-1)
}

// weekday counts from Monday, which is 1.
func weekday(date time.Time) int { return (int(date.Weekday())+6)%7 + 1 }

func periodStart(date time.Time, unit string) time.Time {
	switch unit {
	case "D", "WD":
		return date
	case "W":
		return date.AddDate(0, 0, 1-weekday(date))
	default:
		months := time.Month(monthsIn[unit])
		return time.Date(date.Year(), (date.Month()-1)/months*months+1, 1, 0, 0, 0, 0, time.UTC)
	}
}

// seek finds the next or previous nth day, weekday, week, month or quarter.
func seek(date time.Time, sign, n int, unit string) (time.Time, bool) {
	highest := map[string]int{"D": 31, "WD": 7, "W": 53, "M": 12, "Q": 4}[unit]
	if n < 1 || n > highest {
		return date, false
	}
	if unit == "D" {
		first := periodStart(date, "M")
		if sign*(n-date.Day()) <= 0 {
			first = first.AddDate(0, sign, 0)
		}
		return onDay(first, n), true
	}
	for {
		date = date.AddDate(0, 0, sign)
		_, week := date.ISOWeek()
		number := map[string]int{"WD": weekday(date), "W": week, "M": int(date.Month()), "Q": (int(date.Month()) + 2) / 3}[unit]
		if number == n && date.Equal(periodStart(date, unit)) {
			return date, true
		}
	}
}

var (
	wholeOffset = regexp.MustCompile(`^[+-]?(?:\d{1,4}[WDHMS])*$`)
	offsetTerm  = regexp.MustCompile(`(\d+)(.)`)
	offsetUnits = map[string]time.Duration{"W": 7 * 24 * time.Hour, "D": 24 * time.Hour, "H": time.Hour, "M": time.Minute, "S": time.Second}
)

// offset applies the argument of {minutes()}, whose one sign covers every term.
func offset(text string, from time.Time) (time.Time, error) {
	compact := strings.ToUpper(strings.ReplaceAll(text, " ", ""))
	if !wholeOffset.MatchString(compact) {
		return from, fmt.Errorf("%q is not an offset; write it like -1H30M, in W, D, H, M and S", text)
	}
	for _, term := range offsetTerm.FindAllStringSubmatch(compact, -1) {
		n, _ := strconv.Atoi(term[1])
		if compact[0] == '-' {
			n = -n
		}
		from = from.Add(time.Duration(n) * offsetUnits[term[2]])
	}
	return from, nil
}
