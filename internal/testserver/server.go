package testserver

import (
	"net/url"
	"os"
	"os/exec"

	"github.com/tidemark/tidemark/internal/engine"
)

// Server is a database server. Only one that this package started can be stopped.
type Server struct {
	// URL is that of a user with every right.
	URL  string
	open func(address string) (*engine.Database, error)

	home    *Home
	program string
	args    []string
	// abort ends the server at once, without a checkpoint.
	abort   os.Signal
	process *exec.Cmd
}

func (s *Server) start() error {
	db, err := s.open(s.URL)
	if err == nil {
		s.process, err = s.home.Start(db, s.program, s.args...)
	}
	return err
}

// Crash stops the server without a checkpoint, and starts it again.
func (s *Server) Crash() error {
	Stop(s.process, s.abort)
	return s.start()
}

// Stop ends the server, and removes its data.
func (s *Server) Stop() {
	Stop(s.process, s.abort)
	_ = os.RemoveAll(s.home.Dir)
}

// CreateDatabase returns the URL of a new, empty database.
func (s *Server) CreateDatabase(name string) (string, error) {
	address, err := url.Parse(s.URL)
	if err != nil {
		return "", err
	}
	address.Path = "/" + name
	return address.String(), s.Exec("CREATE DATABASE " + name)
}

// Exec runs statements as the administrator.
func (s *Server) Exec(statements ...string) error {
	db, err := s.open(s.URL)
	if err != nil {
		return err
	}
	return Exec(db, statements...)
}
