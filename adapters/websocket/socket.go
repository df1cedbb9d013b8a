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

// socket is the net.Conn that the WebSocket library uses. It lets many frames share one write, and detects a
// silent client.
type socket struct {
	*broker.Conn
	input    *broker.Input // the pump's
	timeouts timeouts
	ping     func() error // returns once a ping has been written

	mu     sync.Mutex    // held across each write, since the reading goroutine writes control frames
	buffer *bufio.Writer // set between beginBatch and endBatch
}

// Read pings a client that has been quiet, and drops it if it does not answer. The wait for the answer starts once
// the ping is written. Conn.Write drops a client that is too slow to receive the ping.
func (s *socket) Read(p []byte) (int, error) {
	s.input.Timeout = s.timeouts.quiet
	n, err := s.input.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if err := s.ping(); err != nil {
		return 0, err
	}
	s.input.Timeout = s.timeouts.answer
	n, err = s.input.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.Drop("it has not answered a ping for " + s.timeouts.answer.String())
	}
	return n, err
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

// beginBatch buffers writes until endBatch.
func (s *socket) beginBatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = writeBuffers.Get().(*bufio.Writer)
	s.buffer.Reset(s.Conn)
}

func (s *socket) endBatch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.buffer.Flush()
	s.buffer.Reset(nil)
	writeBuffers.Put(s.buffer)
	s.buffer = nil
	return err
}
