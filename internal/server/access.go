package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/change"
)

// The environment variables that hold the tokens. A flag would show in the list of processes.
const (
	ReadTokenVariable  = "TIDEMARK_READ_TOKEN"
	AdminTokenVariable = "TIDEMARK_ADMIN_TOKEN"
)

const minTokenLength = 16

// Tokens are what callers must present. With neither, every caller is an admin.
type Tokens struct{ Read, Admin string }

type role int

const (
	stranger role = iota
	reader
	admin
)

func (t Tokens) validate(loopback bool) error {
	switch {
	case t == Tokens{} && !loopback:
		return change.Invalidf("serving beyond this machine needs a token; set %s, %s or both to the output of `openssl rand -hex 24`",
			ReadTokenVariable, AdminTokenVariable)
	case t.Read != "" && len(t.Read) < minTokenLength, t.Admin != "" && len(t.Admin) < minTokenLength:
		return change.Invalidf("a token is under %d characters; make one with `openssl rand -hex 24`", minTokenLength)
	case t.Read != "" && t.Read == t.Admin:
		return change.Invalidf("%s and %s are the same; give each its own value", ReadTokenVariable, AdminTokenVariable)
	}
	return nil
}

// roleOf takes a bearer token, or the password of basic authentication under any name.
func (t Tokens) roleOf(r *http.Request) role {
	_, given, isBasic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !isBasic && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	switch {
	case t == Tokens{}, matches(given, t.Admin):
		return admin
	case matches(given, t.Read):
		return reader
	default:
		return stranger
	}
}

// matches compares digests, so that the time taken tells nothing of the token.
func matches(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return token != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (t Tokens) require(needed role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch has := t.roleOf(r); {
		case has == stranger:
			w.Header().Add("WWW-Authenticate", `Basic realm="tidemark", charset="UTF-8"`)
			w.Header().Add("WWW-Authenticate", `Bearer realm="tidemark"`)
			http.Error(w, "this needs a token; send it as a bearer token, or as the password under any user name", http.StatusUnauthorized)
		case has < needed:
			http.Error(w, "this needs the admin token", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
