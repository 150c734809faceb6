package config

import (
	"strconv"
	"time"

	"go.yaml.in/yaml/v4"
)

// Feed is `feed:`, the settings of a remote source.
type Feed struct {
	// OAuth client credentials.
	ClientID, ClientSecret, Tenant, TokenURL, Scope string
	// User and Password are for basic authentication, and Token is a bearer token.
	User, Password, Token string

	// Modified names the column of a record's last write, where the usual names do not.
	Modified string
	// Overlap and Sweep are nil for their defaults.
	Overlap, Sweep *time.Duration
	// ChangeLog is the root of the API that has the change log, or "none".
	ChangeLog string
	PageSize  int
}

func (r *reader) feed(n *yaml.Node) (feed Feed) {
	secret := func(n *yaml.Node) string { return r.text(n).Value }
	duration := func(n *yaml.Node) *time.Duration { return new(r.duration(n)) }
	r.settings(n,
		set("client_id", &feed.ClientID, r.word), set("client_secret", &feed.ClientSecret, secret),
		set("tenant", &feed.Tenant, r.word), set("token_url", &feed.TokenURL, r.word), set("scope", &feed.Scope, r.word),
		set("user", &feed.User, r.word), set("password", &feed.Password, secret), set("token", &feed.Token, r.word),
		set("modified", &feed.Modified, r.word), set("overlap", &feed.Overlap, duration), set("sweep", &feed.Sweep, duration),
		set("change_log", &feed.ChangeLog, r.word), set("page_size", &feed.PageSize, r.positive),
	)
	return feed
}

func (r *reader) positive(n *yaml.Node) int {
	number, err := strconv.Atoi(r.word(n))
	if err != nil || number < 1 {
		r.fail(n, "expected a whole number above 0")
	}
	return number
}
