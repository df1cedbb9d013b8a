// Package rawclient speaks just enough of each protocol to subscribe, or to start a request, and then stall.
package rawclient

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

// Protocol has the bytes that a client sends to one adapter. Its subject or stream is "news".
type Protocol struct {
	Adapter string
	// Publish returns a request that publishes a payload, which must be plain text of at least 64 KiB.
	Publish func(payload []byte) []byte
	// Command starts the Redis command that gives a subscriber a payload.
	Command []string

	greeting, subscription exchange
}

// exchange is a request, and the last bytes of its answer.
type exchange struct{ request, answer string }

// Protocols has one for each adapter.
var Protocols = []Protocol{
	{
		Adapter: "resp", Command: []string{"PUBLISH", "news"},
		Publish:      func(payload []byte) []byte { return resptest.Encode(nil, "PUBLISH", "news", string(payload)) },
		subscription: exchange{"SUBSCRIBE news\r\n", ":1\r\n"},
	},
	{
		Adapter: "nats", Command: []string{"PUBLISH", "news"},
		Publish:  func(payload []byte) []byte { return fmt.Appendf(nil, "PUB news %d\r\n%s\r\n", len(payload), payload) },
		greeting: exchange{"CONNECT {\"verbose\":false}\r\nPING\r\n", "PONG\r\n"}, subscription: exchange{"SUB news 1\r\nPING\r\n", "PONG\r\n"},
	},
	{
		Adapter: "mqtt", Command: []string{"PUBLISH", "news"},
		Publish:      func(payload []byte) []byte { return mqtttest.Frame(0x30, mqtttest.Text("news"), []byte{0}, payload) },
		greeting:     exchange{"\x10\x0d\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00" + "\xc0\x00", "\xd0\x00"}, // CONNECT and PINGREQ
		subscription: exchange{"\x82\x0a\x00\x01\x00\x00\x04news\x00", "\x90\x04\x00\x01\x00\x00"},
	},
	{
		Adapter: "websocket", Command: []string{"XADD", "news", "*", "v"},
		Publish: func(payload []byte) []byte {
			return textFrame(fmt.Sprintf(`{"op":"publish","ref":1,"stream":"news","fields":{"v":"%s"}}`, payload))
		},
		greeting: exchange{"GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
			"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n", "\r\n\r\n"},
		subscription: exchange{string(textFrame(`{"op":"subscribe","ref":1,"stream":"news"}`)), "}"},
	},
	{
		Adapter: "admin", Command: []string{"XADD", "news", "*", "v"},
		Publish: func(payload []byte) []byte {
			body := fmt.Sprintf(`{"fields":{"v":"%s"}}`, payload)
			return fmt.Appendf(nil, "POST /api/v1/streams/news/entries HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		},
		subscription: exchange{"GET /api/v1/streams/news/tail HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", "}\n\r\n"},
	},
}

// textFrame has a mask of zeros.
func textFrame(text string) []byte {
	head := []byte{0x81, 0x80 | byte(len(text))}
	if len(text) > 125 {
		head = binary.BigEndian.AppendUint64([]byte{0x81, 0x80 | 127}, uint64(len(text)))
	}
	return append(append(head, 0, 0, 0, 0), text...)
}

// Connect returns a connection that is ready for requests. Its socket takes little output unless that is read.
func (p Protocol) Connect(t testing.TB, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.(*net.TCPConn).SetReadBuffer(256 << 10) // it is open
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	p.greeting.run(t, conn)
	return conn
}

// Subscribe returns a connection that gets what is published from now on.
func (p Protocol) Subscribe(t testing.TB, addr string) net.Conn {
	t.Helper()
	conn := p.Connect(t, addr)
	p.subscription.run(t, conn)
	return conn
}

func (e exchange) run(t testing.TB, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte(e.request))
	var got []byte
	for buffer := make([]byte, 1024); err == nil && !bytes.HasSuffix(got, []byte(e.answer)); {
		var n int
		n, err = conn.Read(buffer)
		got = append(got, buffer[:n]...)
	}
	if err != nil {
		t.Fatalf("%q got %q: %v", e.request, got, err)
	}
}
