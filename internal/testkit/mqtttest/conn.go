// Package mqtttest is a bare MQTT client for tests. It sends and acknowledges
// nothing unless it is told to, so that a test decides the order of every packet.
//
// Paho's codecs do the encoding, and its structs for version 5 stand for the
// packets of both versions: 3.1.1 leaves out what it has no place for. It is for tests, and may import any package.
package mqtttest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// patience is how long a packet may take.
const patience = 60 * time.Second

// Version is a protocol level, as CONNECT states it.
type Version byte

// The versions that a Conn speaks.
const (
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string {
	if v == V311 {
		return "3.1.1"
	}
	return fmt.Sprint(byte(v))
}

// Silent stands for a reason code where the server closes without sending one.
const Silent byte = 0xFF

// Conn is one connection, for one goroutine. It is closed when the test ends.
// Every method ends the test if the server does not do what it waits for.
type Conn struct {
	net.Conn
	Version Version
	// Connack is the server's answer to Handshake.
	Connack *packets.Connack

	t      testing.TB
	reader *bufio.Reader
	lastID uint16
	// early holds what arrived while a method waited for its acknowledgement.
	early    []packets.Packet
	aliases  map[uint16]string
	maxAlias uint16
}

// Dial opens a socket and sends nothing.
func Dial(t testing.TB, addr string, version Version) *Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	return Over(t, conn, version)
}

// Over speaks MQTT on a connection that is open already, such as one with TLS.
func Over(t testing.TB, conn net.Conn, version Version) *Conn {
	t.Cleanup(func() { _ = conn.Close() })
	return &Conn{Conn: conn, Version: version, t: t, reader: bufio.NewReader(conn), aliases: map[uint16]string{}}
}

// Send writes packets as they are, in one write, and waits for no answer.
func (c *Conn) Send(all ...packets.Packet) {
	c.t.Helper()
	var wire []byte
	for _, p := range all {
		if connect, ok := p.(*packets.Connect); ok && connect.Properties != nil && connect.Properties.TopicAliasMaximum != nil {
			c.maxAlias = *connect.Properties.TopicAliasMaximum
		}
		wire = append(wire, c.Encode(p)...)
	}
	c.SendRaw(wire)
}

// Encode returns a packet as it goes on the wire.
func (c *Conn) Encode(p packets.Packet) []byte {
	c.t.Helper()
	encode := encode5
	if c.Version == V311 {
		encode = encode311
	}
	wire, err := encode(p)
	if err != nil {
		c.t.Fatal(err)
	}
	return wire
}

// SendRaw writes bytes as they are.
func (c *Conn) SendRaw(wire []byte) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(patience)) // Write reports a closed socket
	if _, err := c.Write(wire); err != nil {
		c.t.Fatal(err)
	}
}

// Next returns the next packet, which for a PUBLISH is a *Message. The error is
// io.EOF if the server has closed or reset the connection. Next never ends the
// test, so it may be called from a goroutine other than the test's.
func (c *Conn) Next() (packets.Packet, error) {
	if len(c.early) == 0 {
		return c.read()
	}
	p := c.early[0]
	c.early = c.early[1:]
	return p, nil
}

func (c *Conn) read() (packets.Packet, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience)) // the read reports a closed socket
	first, err := c.reader.ReadByte()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, err
	} else if err != nil {
		return nil, io.EOF
	}
	body, err := readBody(c.reader)
	if err != nil {
		return nil, fmt.Errorf("a packet that starts with %#02x is cut short: %s", first, err.Error())
	}
	decode := decode5
	if c.Version == V311 {
		decode = decode311
	}
	p, err := decode(first, body)
	if err != nil {
		return nil, fmt.Errorf("cannot decode % x: %s", Frame(first, body), err.Error())
	}
	if m, ok := p.(*Message); ok {
		m.Size = len(Frame(first, body))
		return m, c.resolveAlias(m)
	}
	return p, nil
}

// Receive returns the next packet, which for a PUBLISH is a *Message.
func (c *Conn) Receive() packets.Packet {
	c.t.Helper()
	return Expect[packets.Packet](c)
}

// Expect returns the next packet, which must be a P.
func Expect[P packets.Packet](c *Conn) P {
	c.t.Helper()
	p, err := c.Next()
	return as[P](c, p, err)
}

// await returns the next packet that is not part of a delivery, which must be a
// P. Deliveries that come first are kept for Next.
func await[P packets.Packet](c *Conn) P {
	c.t.Helper()
	for {
		p, err := c.read()
		if want, ok := p.(P); ok && err == nil {
			return want
		}
		switch p.(type) {
		case *Message, *packets.Pubrel:
			if err == nil {
				c.early = append(c.early, p)
				continue
			}
		}
		return as[P](c, p, err)
	}
}

func as[P packets.Packet](c *Conn, p packets.Packet, err error) P {
	c.t.Helper()
	want, ok := p.(P)
	if err != nil {
		c.t.Fatalf("waiting for %T: %v", want, err)
	} else if !ok {
		c.t.Fatalf("got %s, want %T", show(p), want)
	}
	return want
}

// show puts a packet on one line.
func show(p packets.Packet) string {
	return strings.Join(strings.Fields(fmt.Sprint(p)), " ")
}
