package odata

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
)

var errAltered = invalidf("the link was altered; follow a link exactly as it was given, with no option added or removed")

// Signer signs links with a secret that every worker has.
type Signer string

func (s Signer) digest(parts ...string) string {
	const kept = 16
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(strings.Join(parts, "\x00")))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:kept])
}

// name tells a link of another secret from one that was altered.
func (s Signer) name() string { return s.digest("name")[:8] }

// IsLink reports whether the request follows a next link or a delta link.
func (r *Request) IsLink() bool { return r.options[optionSkipToken]+r.options[optionDeltaToken] != "" }

// NextLink returns the address of the request's next page, which carries state.
func (r *Request) NextLink(s Signer, state []byte) string { return r.link(s, optionSkipToken, state) }

// DeltaLink returns the address of the request's later changes, which carries state.
func (r *Request) DeltaLink(s Signer, state []byte) string { return r.link(s, optionDeltaToken, state) }

func (r *Request) link(s Signer, option string, state []byte) string {
	separator := "&"
	if r.query() == "" {
		separator = "?"
	}
	return r.Reload() + separator + option + "=" + r.token(s, option, base64.RawURLEncoding.EncodeToString(state))
}

// token signs the set and the options too, but not the root: workers may have different ones.
func (r *Request) token(s Signer, option, payload string) string {
	return payload + "." + s.name() + "." + s.digest("link", r.Set, r.query(), option, payload)
}

// State returns what the link that the request follows carries.
func (r *Request) State(s Signer) ([]byte, error) {
	option := optionSkipToken
	if r.options[option] == "" {
		option = optionDeltaToken
	}
	token := r.options[option]
	parts := strings.Split(token, ".")
	switch {
	case len(parts) == 3 && len(parts[1]) == len(s.name()) && parts[1] != s.name():
		return nil, Errorf(http.StatusGone, "the link is from another source, or from before tracking was removed and enabled again")
	case !hmac.Equal([]byte(token), []byte(r.token(s, option, parts[0]))):
		return nil, errAltered
	default:
		return base64.RawURLEncoding.DecodeString(parts[0])
	}
}
