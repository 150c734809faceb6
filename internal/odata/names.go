package odata

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// The characters of CSDL's SimpleIdentifier.
const (
	leading   = `\pL\p{Nl}_`
	following = leading + `\p{Nd}\p{Mn}\p{Mc}\p{Pc}\p{Cf}`
	maxName   = 128
)

var (
	startsName = regexp.MustCompile(`^[` + leading + `]`)
	notInName  = regexp.MustCompile(`[^` + following + `]`)
	// reserved are the words that a filter would not read as a property.
	reserved = []string{"null", "true", "false", "not", "INF", "NaN"}
)

func identifier(name string) string {
	name = notInName.ReplaceAllString(name, "_")
	if !startsName.MatchString(name) || slices.Contains(reserved, name) {
		name = "_" + name
	}
	return shorten(name, maxName)
}

func shorten(name string, length int) string {
	runes := []rune(name)
	return string(runes[:min(len(runes), length)])
}

// identifiers makes names into distinct identifiers. One that is valid stays as
// it is. Others that would clash end in a digest of the original rather than a
// count, so that no name passes from one column to another.
func identifiers(names []string) []string {
	const digestBytes = 3
	made, wanted, taken := make([]string, len(names)), map[string]int{}, map[string]bool{}
	for i, name := range names {
		made[i] = identifier(name)
		wanted[made[i]]++
	}
	for i, name := range names {
		plain := made[i]
		clashes := wanted[plain] > 1 && (plain != name || taken[plain])
		for digest := sha256.Sum256([]byte(name)); clashes; digest = sha256.Sum256(digest[:]) {
			made[i] = fmt.Sprintf("%s_%x", shorten(plain, maxName-1-2*digestBytes), digest[:digestBytes])
			clashes = wanted[made[i]] > 0 || taken[made[i]]
		}
		taken[made[i]] = true
	}
	return made
}
