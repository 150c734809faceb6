package change

import (
	"regexp"
	"strings"
)

var (
	// The last @ ends a password, which may hold others.
	urlPassword     = regexp.MustCompile(`(\w://[^\s:/@]*:)\S*(@)`)
	keywordPassword = regexp.MustCompile(`(?i)(\b(?:password|pwd|sslpassword)\s*=\s*)(?:"[^"]*"|'[^']*'|\{[^}]*\}|[^\s;&"]+)()`)
)

// ReplaceSecrets replaces the password of every address in text.
func ReplaceSecrets(text, with string) string {
	template := "${1}" + strings.ReplaceAll(with, "$", "$$") + "${2}"
	return keywordPassword.ReplaceAllString(urlPassword.ReplaceAllString(text, template), template)
}
