package server_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
)

const oneExport = customers + `  copy: {to: "sqlite:copy.db"}`

func TestForeignAndOversizedRequestsAreRefused(t *testing.T) {
	s, _ := newShop(t, oneExport)
	w := s.serve("--enable")
	w.answers(http.StatusOK, "tidemark", "GET /", "Host: localhost:8470")
	w.answers(http.StatusOK, "tidemark", "GET /", "Host: [::1]:8470")
	w.answers(http.StatusOK, "tidemark", "GET /", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate")
	w.answers(http.StatusMisdirectedRequest, "--host", "GET /api/overview", "Host: other.example:8470")
	w.answers(http.StatusMisdirectedRequest, "--host", "GET /api/overview", "Host: 127.0.0.1.other.example")
	w.answers(http.StatusForbidden, "another site", "POST /api/run?name=copy", "Origin: https://other.example")
	w.answers(http.StatusForbidden, "another site", "POST /api/run?name=copy", "Sec-Fetch-Site: same-site")
	w.answers(http.StatusForbidden, "another site", "GET /api/pending?name=copy", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors")
	w.answers(http.StatusMethodNotAllowed, "", "GET /api/run?name=copy")
	w.answers(http.StatusRequestURITooLong, "32 KiB", "GET /api/pending?name="+strings.Repeat("x", 33<<10))
	w.answers(http.StatusRequestEntityTooLarge, "64 KiB", "POST /api/run?name=copy "+strings.Repeat("x", 65<<10))
	w.await("copy", "was not asked to run", func(j job) bool { return j.Due.IsZero() && j.Worker == "" && !hasRun(j) })
}

func TestTokensOverTLS(t *testing.T) {
	const read, admin = "read-0123456789abcdef", "admin-0123456789abcdef"
	s, _ := newShop(t, oneExport)
	s.env = []string{"TIDEMARK_READ_TOKEN=" + read, "TIDEMARK_ADMIN_TOKEN=" + admin}
	// The standard library's test server lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	for name, block := range map[string]*pem.Block{"cert.pem": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}, "key.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		must(t, os.WriteFile(filepath.Join(s.dir, name), pem.EncodeToMemory(block), 0o600))
	}
	w := s.serve("--enable", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--host", "sync.example")
	w.client = lender.Client()
	for _, path := range []string{"/", "/assets/app.js", "/metrics", "/api/overview", "/api/entities", "/api/parked", "/api/history/tables", "/api/pending?name=copy"} {
		w.answers(http.StatusUnauthorized, "token", "GET "+path)
		w.answers(http.StatusUnauthorized, "token", "GET "+path, "Authorization: Bearer "+read+"x")
		w.answers(http.StatusOK, "", "GET "+path, "Authorization: Bearer "+read, "Host: sync.example")
		w.answers(http.StatusOK, "", "GET "+path, "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("anyone:"+admin)))
	}
	w.answers(http.StatusOK, "ok", "GET /healthz")
	for _, action := range []string{"POST /api/run?name=copy", "POST /api/verify?name=copy"} {
		w.answers(http.StatusForbidden, "admin token", action, "Authorization: Bearer "+read)
		w.answers(http.StatusOK, "queued", action, "Authorization: Bearer "+admin)
	}
	if strings.Contains(w.log(), "0123456789abcdef") {
		t.Error("a token is in the log")
	}
}

func TestUnsafeOrMistakenSettingsStopTheStart(t *testing.T) {
	s, _ := newShop(t, oneExport)
	refused := func(want string, args ...string) {
		t.Helper()
		enginetest.Mentions(t, errors.New(s.exits(2, append(serveArgs, args...)...)), want)
	}
	refused("TIDEMARK_READ_TOKEN", "--listen", ":0")
	refused("TIDEMARK_READ_TOKEN", "--host", "sync.example")
	refused("no scheme", "--host", "https://sync.example")
	refused("127.0.0.1:8470", "--listen", "8470")
	refused("--tls-key", "--tls-cert", "cert.pem")
	for every, want := range map[string]string{"hourly": "cron line", "61 * * * *": "61", "0 0 30 2 *": "never comes", "10ms": "continuous", "TZ=UTC": "cron line"} {
		s.configure(customers + `  copy: {to: "sqlite:copy.db", every: "` + every + `"}`)
		refused(want)
	}
	s.env = []string{"TIDEMARK_ADMIN_TOKEN=short"}
	refused("16 characters")
}
