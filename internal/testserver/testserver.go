// Package testserver gives tests and benchmarks real database servers, on loopback.
package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/engine"
)

// ErrNotInstalled is wrapped by the error of a server whose programs are missing.
var ErrNotInstalled = errors.New("not installed")

// Unavailable skips a test for want of something that the message says how to
// get. With TIDEMARK_TEST_NO_SKIP set, as in CI, it fails the test instead.
func Unavailable(t testing.TB, message string) {
	t.Helper()
	if os.Getenv("TIDEMARK_TEST_NO_SKIP") != "" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// Must ends a test if a server could not be started.
func Must(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		Unavailable(t, err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
}

// Sample returns the path of a sample database's file, which must not be written.
func Sample(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("TIDEMARK_SAMPLES")
	if dir == "" {
		Unavailable(t, "set TIDEMARK_SAMPLES to a folder that holds the Chinook and Northwind samples; see CONTRIBUTING.md")
	}
	return filepath.Join(dir, name)
}

var cleanups struct {
	sync.Mutex
	funcs []func()
}

// AtExit has Main call stop after the tests.
func AtExit(stop func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.funcs = append(cleanups.funcs, stop)
}

// Main runs a package's tests, and then stops the servers that they shared.
func Main(m *testing.M) int {
	defer func() {
		for _, stop := range cleanups.funcs {
			stop()
		}
	}()
	return m.Run()
}

// Name returns a fresh name for a database or a role.
func Name() string { return "tidemark_test_" + strings.ToLower(rand.Text()[:12]) }

// FreePort returns a loopback port that nothing is listening on.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Home is a server's temporary folder, and the user that it runs as.
type Home struct {
	Dir string
	// uid and gid are 0 unless the tests run as root, which servers refuse to be.
	uid, gid int
}

// NewHome makes a folder that the server's user owns.
func NewHome() (*Home, error) {
	dir, err := os.MkdirTemp("", "tidemark-server-")
	home := &Home{Dir: dir}
	if err != nil || os.Geteuid() != 0 {
		return home, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	home.uid, _ = strconv.Atoi(nobody.Uid)
	home.gid, _ = strconv.Atoi(nobody.Gid)
	return home, os.Chown(dir, home.uid, home.gid)
}

// Command runs a program as the server's user.
func (h *Home) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = h.Dir
	confine(command, h.uid, h.gid)
	return command
}

// Run runs a program to its end, and puts its output in any error.
func (h *Home) Run(program string, args ...string) error {
	if output, err := h.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Start starts a server, and waits until db accepts a connection.
func (h *Home) Start(db *engine.Database, program string, args ...string) (*exec.Cmd, error) {
	log, err := os.Create(filepath.Join(h.Dir, filepath.Base(program)+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server := h.Command(program, args...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := db.Connect(context.Background())
		if err == nil {
			conn.Close()
			return server, nil
		}
		if time.Now().After(deadline) {
			Stop(server, os.Kill)
			output, _ := os.ReadFile(log.Name())
			return nil, fmt.Errorf("%s did not start: %w\n%s", program, err, output)
		}
	}
}

// Stop signals a server, and waits for it to end.
func Stop(server *exec.Cmd, signal os.Signal) {
	if server.Process.Signal(signal) != nil {
		_ = server.Process.Kill()
	}
	_ = server.Wait()
}

// Exec runs statements on a connection of their own.
func Exec(db *engine.Database, statements ...string) error {
	conn, err := db.Connect(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return engine.ExecAll(context.Background(), conn, statements)
}
