package upgrade

import (
	"time"

	"github.com/weirmq/weir/broker"
)

// socket is the net.Conn that the WebSocket library uses. After the handshake, a Stream uses the library only to read.
type socket struct {
	*broker.Conn
	// readErr is kept because the library replaces a timeout with an error that does not wrap it.
	readErr error
	// muted discards the library's writes after the handshake. The library would answer a protocol error with a close
	// frame at once, ahead of the pending replies.
	muted bool
}

func (s *socket) Read(p []byte) (n int, _ error) {
	n, s.readErr = s.Conn.Read(p)
	return n, s.readErr
}

func (s *socket) Write(p []byte) (int, error) {
	if s.muted {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

// SetWriteDeadline does nothing. Conn sets its own, and the library would change it.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }
