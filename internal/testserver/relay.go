package testserver

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// Relay stands between a client and a test's server, so that the test can cut
// their connections whatever the protocol.
type Relay struct {
	// Address is the server's, with the relay as its host.
	Address string

	mutex sync.Mutex
	// current ends at the next cut.
	current context.Context
	cut     context.CancelFunc
}

// NewRelay relays a server's URL until the test ends. The address of a file stays as it is.
func NewRelay(t testing.TB, address string) *Relay {
	t.Helper()
	r := &Relay{Address: address}
	r.current, r.cut = context.WithCancel(context.Background())
	parsed, err := url.Parse(address)
	if err != nil || parsed.Port() == "" {
		return r
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Must(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go r.accept(listener, parsed.Host)
	parsed.Host = listener.Addr().String()
	r.Address = parsed.String()
	return r
}

// Cut closes every connection, and returns. New ones are still accepted.
func (r *Relay) Cut() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cut()
	r.current, r.cut = context.WithCancel(context.Background())
}

func (r *Relay) accept(listener net.Listener, server string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		r.mutex.Lock()
		go join(r.current, client, server)
		r.mutex.Unlock()
	}
}

func join(ctx context.Context, client net.Conn, host string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	for _, pair := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			defer end()
			_, _ = io.Copy(pair[0], untilDone{ctx, pair[1]})
		}()
	}
	<-ctx.Done()
}

// untilDone passes on nothing that arrives after a cut, however late the sockets close.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(data []byte) (int, error) {
	n, err := u.Reader.Read(data)
	if u.ctx.Err() != nil {
		return 0, u.ctx.Err()
	}
	return n, err
}
