package server_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

func TestODataFollowsTheConfiguration(t *testing.T) {
	const config = "source: sqlite:shop.db\ntables:\n  customers:\n"
	s, _ := newShop(t, config)
	s.env = []string{"TIDEMARK_READ_TOKEN=0123456789abcdef0123456789abcdef"}
	const token = "Authorization: Bearer 0123456789abcdef0123456789abcdef"
	w := s.serve("--enable")

	status, _ := w.ask("GET /odata/customers")
	enginetest.Equal(t, "without a token", status, http.StatusUnauthorized)
	_, body := w.ask("GET /odata/customers", token, "Prefer: odata.track-changes")
	enginetest.Mentions(t, errors.New(body), `/odata/customers?$deltatoken=`)

	status, _ = w.ask("GET /odata/orders", token)
	enginetest.Equal(t, "before it is configured", status, http.StatusNotFound)
	s.configure(config + "  orders:\n")
	eventually(t, "the new entity is served", func() bool {
		status, _ := w.ask("GET /odata/orders", token)
		return status == http.StatusOK
	})
}
