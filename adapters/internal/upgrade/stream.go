package upgrade

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	gorilla "github.com/gorilla/websocket"
)

var errText = errors.New("got a WebSocket text message, expected binary ones")

// Stream is the bytes of a WebSocket's binary messages. One goroutine reads and
// one writes.
type Stream struct {
	socket  *socket
	ws      *gorilla.Conn
	message io.Reader // nil between messages
	readErr error
	sawText atomic.Bool

	mu       sync.Mutex // held across each frame, since the reader writes pongs
	writeErr error      // once set, no frame may follow
}

func newStream(source *socket, ws *gorilla.Conn) *Stream {
	s := &Stream{socket: source, ws: ws}
	source.muted = true
	ws.SetPingHandler(func(data string) error {
		_ = s.send(gorilla.PongMessage, []byte(data)) // a failure is the next Write's to report
		return nil
	})
	ws.SetCloseHandler(func(int, string) error { return nil }) // Finish answers
	return s
}

// Read returns the bytes of binary messages as they arrive, whatever their
// boundaries, and answers pings. A text message is an error, a close frame is
// io.EOF, and the connection's errors are returned as they are. Every error is
// final, a passed deadline too.
func (s *Stream) Read(p []byte) (n int, _ error) {
	for n == 0 && len(p) > 0 && s.readErr == nil {
		var err error
		if s.message == nil {
			s.message, err = s.nextMessage()
		} else if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
		if err != nil {
			s.readErr = s.cause(err)
		}
	}
	return n, s.readErr
}

func (s *Stream) nextMessage() (io.Reader, error) {
	kind, message, err := s.ws.NextReader()
	if kind == gorilla.TextMessage {
		s.sawText.Store(true)
		return nil, errText
	}
	return message, err
}

// cause returns the underlying reason for an error of the library's.
func (s *Stream) cause(err error) error {
	var closed *gorilla.CloseError
	switch {
	case s.socket.readErr != nil:
		return s.socket.readErr
	case errors.As(err, &closed):
		return io.EOF
	}
	return err
}

// Write sends p as one binary message. That takes one write to the socket if p has at most 32 KiB. Write works even
// after Read has failed, until Finish is called.
func (s *Stream) Write(p []byte) (int, error) {
	if err := s.send(gorilla.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Finish sends a close frame, if it can, and leaves the connection open. The
// writing goroutine calls it after the last Write.
func (s *Stream) Finish() {
	code, reason := gorilla.CloseNormalClosure, ""
	if s.sawText.Load() {
		code, reason = gorilla.CloseUnsupportedData, errText.Error()
	}
	_ = s.send(gorilla.CloseMessage, gorilla.FormatCloseMessage(code, reason)) // the connection ends either way
}

func (s *Stream) send(opcode byte, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil {
		return s.writeErr
	}
	err := writeFrame(s.socket.Conn, opcode, payload)
	s.writeErr = err
	if err == nil && opcode == gorilla.CloseMessage {
		s.writeErr = gorilla.ErrCloseSent
	}
	return err
}
