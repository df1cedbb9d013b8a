package websocket

import (
	"bufio"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/weirmq/weir/broker"
)

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// socket lies under the WebSocket library, which works a frame at a time. It
// lets many frames share a read or a write, and notices a silent peer.
type socket struct {
	*broker.Conn
	timeouts timeouts
	// beforeRead runs when all that the last read brought has been consumed. It
	// may block, and that time is not counted as the peer's silence.
	beforeRead func() error
	// ping returns once a ping has been written.
	ping func() error

	mu     sync.Mutex    // held across each write
	buffer *bufio.Writer // set between cork and uncork
}

// Read pings a peer that has been quiet, and drops it if it does not answer. The wait for the answer starts once
// the ping is written. If the peer is too slow to receive the ping, Conn.Write deals with it.
func (s *socket) Read(p []byte) (int, error) {
	if err := s.beforeRead(); err != nil {
		return 0, err
	}
	n, err := s.readWithin(p, s.timeouts.quiet)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if err := s.ping(); err != nil {
		return 0, err
	}
	if n, err = s.readWithin(p, s.timeouts.answer); errors.Is(err, os.ErrDeadlineExceeded) {
		s.Drop("it has not answered a ping for " + s.timeouts.answer.String())
	}
	return n, err
}

func (s *socket) readWithin(p []byte, limit time.Duration) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(limit)) // a closed socket fails the read too
	return s.Conn.Read(p)
}

// SetWriteDeadline does nothing. Conn sets its own, and the library would clear it.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffer != nil {
		return s.buffer.Write(p)
	}
	return s.Conn.Write(p)
}

// cork gathers writes until uncork.
func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = writeBuffers.Get().(*bufio.Writer)
	s.buffer.Reset(s.Conn)
}

func (s *socket) uncork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.buffer.Flush()
	s.buffer.Reset(nil)
	writeBuffers.Put(s.buffer)
	s.buffer = nil
	return err
}
