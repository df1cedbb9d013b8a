package websocket

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

const (
	publishOne   = `{"op":"publish","ref":1,"stream":"orders","id":"1","fields":{"a":"b"}}`
	publishedOne = `{"op":"ok","ref":1,"id":"1-0"}`
)

func (c caller) sendRaw(bytes []byte) {
	c.t.Helper()
	_, err := c.NetConn().Write(bytes)
	must(c.t, err)
}

// announce sends the header of a text frame, and none of its payload.
func (c caller) announce(length uint64) {
	c.t.Helper()
	c.sendRaw(append(binary.BigEndian.AppendUint64([]byte{0x81, 0xff}, length), "mask"...))
}

func TestClosingSendsWhatIsOwedFirst(t *testing.T) {
	limit := maxFrameBytes(testEntrySize)
	for _, test := range []struct {
		name   string
		send   func(caller)
		code   int
		reason string
	}{
		{"binary", func(c caller) { must(c.t, c.WriteMessage(gorilla.BinaryMessage, []byte("{}"))) }, 1003, "text frames"},
		{"not UTF-8", func(c caller) { c.send(`{"op":"` + "\xff" + `"}`) }, 1007, "UTF-8"},
		{"oversized header", func(c caller) { c.announce(uint64(limit) + 1) }, 1009, "1179648 bytes"},
		{"absurd header", func(c caller) { c.announce(1 << 63) }, 1009, "max_entry_size"},
		{"oversized header after a pong", func(c caller) {
			must(c.t, c.WriteMessage(gorilla.PongMessage, nil))
			c.announce(1 << 40)
		}, 1009, "max_entry_size"},
		{"oversized in fragments", func(c caller) { c.send(strings.Repeat(" ", limit+1)) }, 1009, "max_entry_size"},
		{"the client closes", func(c caller) {
			must(c.t, c.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(1000, "bye")))
		}, 1000, "bye"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := start(t)
			c, other := s.dial(), s.dial()
			hold := s.HoldSync()
			c.send(publishOne)
			test.send(c)
			hold.Reached()
			hold.Release()
			c.expect(publishedOne)
			c.expectClose(test.code, test.reason)
			other.expectNothing()
		})
	}
}

func TestFrameAtTheLimit(t *testing.T) {
	start(t).dial().call(publishOne+strings.Repeat(" ", maxFrameBytes(testEntrySize)-len(publishOne)), publishedOne)
}

func TestUnmaskedFrame(t *testing.T) {
	c := start(t).dial()
	c.sendRaw([]byte{0x81, 2, '{', '}'})
	c.expectClose(gorilla.CloseProtocolError, "MASK")
}

func TestHalfSentFrameDelaysNoReply(t *testing.T) {
	c := start(t).dial()
	frame := append([]byte{0x81, 0x80 | byte(len(publishOne)), 0, 0, 0, 0}, publishOne...)
	c.sendRaw(append(frame, frame[:20]...))
	c.expect(publishedOne)
}

func TestPingIsAnswered(t *testing.T) {
	c := start(t).dial()
	var pong string
	c.SetPongHandler(func(data string) error { pong = data; return nil })
	must(t, c.WriteMessage(gorilla.PingMessage, []byte("hello")))
	if c.expectNothing(); pong != "hello" {
		t.Fatalf("got the pong %q", pong)
	}
}

func TestShutdown(t *testing.T) {
	s := start(t)
	idle, halfway := s.dialTCP(), s.dialTCP()
	_, err := io.WriteString(halfway, "GET /ws HTTP/1.1\r\nHo")
	must(t, err)
	c := s.dial()
	hold := s.HoldSync()
	c.send(publishOne)
	s.untilLen(1)

	began, closed := time.Now(), make(chan error, 1)
	go func() { closed <- s.Close() }()
	for _, conn := range []net.Conn{idle, halfway} {
		if n, err := conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("an unfinished handshake read %d bytes and %v", n, err)
		}
	}
	hold.Release()
	c.expect(publishedOne)
	c.expectClose(gorilla.CloseGoingAway, "shutting down")
	must(t, c.Close())
	must(t, <-closed)
	if took := time.Since(began); took > 4*time.Second {
		t.Fatalf("closing took %v, so it waited for a timeout", took)
	}
}

func TestPingRequestNeedsNoTransaction(t *testing.T) {
	s := start(t)
	c := s.dial()
	s.Must(func(*broker.Tx) error {
		c.call(`{"op":"ping","ref":1}`, `{"op":"ok","ref":1}`)
		return nil
	})
}

func TestHasWholeMessage(t *testing.T) {
	for _, header := range [][]byte{{0x81, 0x80}, {0x81, 0x80 | 125}, {0x81, 0x80 | 126, 1, 0}} {
		length := int(header[1] & 0x7f)
		if length == 126 {
			length = 256
		}
		whole := append(header, make([]byte, 4+length)...)
		for n := range len(whole) + 1 {
			l := link{in: bufio.NewReader(bytes.NewReader(whole[:n]))}
			_, _ = l.in.Peek(1)
			if got := l.hasWholeMessage(); got != (n == len(whole)) {
				t.Errorf("with %d of %d bytes: %v", n, len(whole), got)
			}
		}
	}
}
