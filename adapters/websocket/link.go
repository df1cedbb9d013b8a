package websocket

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

// keptBuffer is the largest receive buffer that an idle connection keeps.
const keptBuffer = 16 << 10

// link sends and receives text messages over an upgraded connection. One goroutine calls receive, and one calls Write.
type link struct {
	socket *socket
	ws     *gorilla.Conn
	in     *bufio.Reader // shared with ws
	limit  int           // the most bytes in a received frame

	received bytes.Buffer
	payload  io.LimitedReader
	counted  broker.RequestReader // reads payload

	sending io.WriteCloser // the message of which Write has had only a part, or nil
}

func newLink(s *socket, ws *gorilla.Conn, in *bufio.Reader, limit int) *link {
	l := &link{socket: s, ws: ws, in: in, limit: limit}
	l.counted = broker.RequestReader{Account: s.Account(), From: &l.payload}
	s.ping = func() error { return l.control(gorilla.PingMessage, nil) }
	ws.SetPongHandler(func(string) error { return l.checkLength() })
	ws.SetPingHandler(func(data string) error {
		if err := l.control(gorilla.PongMessage, []byte(data)); err != nil {
			return err
		}
		return l.checkLength()
	})
	ws.SetCloseHandler(func(int, string) error { return nil }) // serve answers it, after the pending replies
	return l
}

// control may be called while another goroutine sends.
func (l *link) control(kind int, data []byte) error {
	return l.ws.WriteControl(kind, data, time.Time{})
}

// keep returns a part of a frame in memory that the next frame does not overwrite.
func keep(part []byte) []byte {
	if len(part) > keptBuffer {
		return part // receive does not reuse a buffer of that size
	}
	return bytes.Clone(part)
}

// receive returns the next text frame, which is valid until the next call. A
// *gorilla.CloseError is the close frame that the peer should be sent.
func (l *link) receive() ([]byte, error) {
	l.release()
	if err := l.checkLength(); err != nil {
		return nil, err
	}
	kind, payload, err := l.ws.NextReader()
	if err != nil {
		return nil, err
	}
	if kind != gorilla.TextMessage {
		return nil, &gorilla.CloseError{Code: gorilla.CloseUnsupportedData, Text: `send JSON in text frames, with binary values as {"b64":"..."}`}
	}
	l.payload = io.LimitedReader{R: payload, N: int64(l.limit) + 1}
	if _, err := l.received.ReadFrom(&l.counted); err != nil {
		return nil, err
	}
	if l.received.Len() > l.limit {
		return nil, l.tooLarge()
	}
	if !utf8.Valid(l.received.Bytes()) {
		return nil, &gorilla.CloseError{Code: gorilla.CloseInvalidFramePayloadData, Text: `the frame is not valid UTF-8; send other bytes as {"b64":"..."}`}
	}
	return l.received.Bytes(), nil
}

// release ends the use of the latest frame.
func (l *link) release() {
	l.counted.Release()
	if l.received.Reset(); l.received.Cap() > keptBuffer {
		l.received = bytes.Buffer{}
	}
}

// A client's frame has one of these headers, followed by a mask of 4 bytes and the payload:
//
//	byte 0: flags and opcode | byte 1: mask bit, length up to 125
//	                         | byte 1: mask bit, 126 | bytes 2-3: length
//	                         | byte 1: mask bit, 127 | bytes 2-9: length

// hasWholeMessage reports whether receive can return without reading the socket. It looks only for a text message
// in one frame, and the longest form of header never fits the buffer with its payload.
func (l *link) hasWholeMessage() bool {
	const finalText = 0x80 | gorilla.TextMessage
	buffered, _ := l.in.Peek(l.in.Buffered()) // this reads nothing
	if len(buffered) < 4 || buffered[0] != finalText {
		return false
	}
	length := int(buffered[1] & 0x7f)
	if length == 126 {
		return len(buffered) >= 8+int(binary.BigEndian.Uint16(buffered[2:]))
	}
	return length < 126 && len(buffered) >= 6+length
}

// checkLength refuses the next frame if its header declares too much. It may be called only between frames. The
// library's own limit would close the connection without a reason, and before the pending replies are sent.
func (l *link) checkLength() error {
	header, err := l.in.Peek(2)
	if err != nil || header[1]&0x7f != 127 { // the shorter forms are below any limit
		return err
	}
	if header, err = l.in.Peek(10); err != nil {
		return err
	}
	length := binary.BigEndian.Uint64(header[2:])
	if length > uint64(l.limit) {
		return l.tooLarge()
	}
	l.counted.Declared = int(length)
	return nil
}

func (l *link) tooLarge() error {
	return &gorilla.CloseError{Code: gorilla.CloseMessageTooBig,
		Text: fmt.Sprintf("a frame may have %d bytes: twice max_entry_size and 1 MiB", l.limit)}
}

// Write sends each line as a text message, with as few system calls as possible. A line that comes in
// parts is sent in fragments.
func (l *link) Write(lines []byte) (_ int, err error) {
	l.socket.beginBatch()
	for line := range bytes.Lines(lines) {
		if err = l.send(bytes.CutSuffix(line, []byte{'\n'})); err != nil {
			break
		}
	}
	return len(lines), cmp.Or(l.socket.endBatch(), err)
}

func (l *link) send(text []byte, final bool) (err error) {
	if l.sending == nil && final {
		return l.ws.WriteMessage(gorilla.TextMessage, text)
	} else if l.sending == nil {
		if l.sending, err = l.ws.NextWriter(gorilla.TextMessage); err != nil {
			return err
		}
	}
	if _, err = l.sending.Write(text); err == nil && final {
		err, l.sending = l.sending.Close(), nil
	}
	return err
}

func (l *link) sendClose(code int, reason string) {
	_ = l.control(gorilla.CloseMessage, gorilla.FormatCloseMessage(code, reason)) // the connection ends either way
}
