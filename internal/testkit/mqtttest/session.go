package mqtttest

import (
	"cmp"
	"errors"
	"io"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// Options is what a CONNECT says.
type Options struct {
	// Version is 5 if it is not set.
	Version  Version
	ClientID string
	// Resume clears Clean Start, which in 3.1.1 also makes the session last.
	Resume bool
	// SessionExpiry and KeepAlive are in seconds.
	SessionExpiry      uint32
	KeepAlive          uint16
	Username, Password string
	// Will has its delay in Properties.WillDelayInterval.
	Will       *packets.Publish
	Properties packets.Properties
}

// Packet returns the CONNECT, for a test that changes it before it sends it.
func (o Options) Packet() *packets.Connect {
	p := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: byte(cmp.Or(o.Version, V5)),
		ClientID: o.ClientID, CleanStart: !o.Resume, KeepAlive: o.KeepAlive, Properties: &o.Properties,
		UsernameFlag: o.Username != "", Username: o.Username,
		PasswordFlag: o.Password != "", Password: []byte(o.Password),
	}
	if o.SessionExpiry > 0 {
		p.Properties.SessionExpiryInterval = &o.SessionExpiry
	}
	if w := o.Will; w != nil {
		p.WillFlag, p.WillTopic, p.WillMessage = true, w.Topic, w.Payload
		p.WillQOS, p.WillRetain, p.WillProperties = w.QoS, w.Retain, w.Properties
	}
	return p
}

// Connect returns a connection that the server has accepted.
func Connect(t testing.TB, addr string, o Options) *Conn {
	t.Helper()
	c := Dial(t, addr, cmp.Or(o.Version, V5))
	if code := c.Handshake(o).ReasonCode; code != 0 {
		t.Fatalf("CONNECT of %q was refused with %#02x", o.ClientID, code)
	}
	return c
}

// Handshake sends CONNECT in the connection's version and returns the CONNACK,
// whatever its code. In 3.1.1 ReasonCode is the return code.
func (c *Conn) Handshake(o Options) *packets.Connack {
	c.t.Helper()
	o.Version = c.Version
	c.Send(o.Packet())
	c.Connack = Expect[*packets.Connack](c)
	return c.Connack
}

// ExpectRefused checks that the server sends a CONNACK with this code, or none
// if the code is Silent, and closes the connection.
func (c *Conn) ExpectRefused(code byte) {
	c.t.Helper()
	if code != Silent {
		if got := Expect[*packets.Connack](c); got.ReasonCode != code || got.SessionPresent {
			c.t.Fatalf("got CONNACK %#02x with Session Present %t, want %#02x without", got.ReasonCode, got.SessionPresent, code)
		}
	}
	c.ExpectClosed(Silent)
}

// ExpectClosed checks that the server sends a DISCONNECT with this code and
// closes the connection. In 3.1.1, or if the code is Silent, it must just close.
func (c *Conn) ExpectClosed(code byte) {
	c.t.Helper()
	if c.Version == V5 && code != Silent {
		if got := Expect[*packets.Disconnect](c).ReasonCode; got != code {
			c.t.Fatalf("got DISCONNECT %#02x, want %#02x", got, code)
		}
	}
	if p, err := c.Next(); err == nil {
		c.t.Fatalf("got %s, want the connection closed", show(p))
	} else if !errors.Is(err, io.EOF) {
		c.t.Fatalf("waiting for the connection to close: %v", err)
	}
	_ = c.Close()
}

// Disconnect sends a normal DISCONNECT and waits until the server has closed its
// side. Whatever had not been received is discarded.
func (c *Conn) Disconnect() {
	c.t.Helper()
	c.Send(&packets.Disconnect{})
	c.Drop()
}

// Drop ends the connection without a DISCONNECT and waits until the server has
// noticed and closed its side. Whatever had not been received is discarded.
func (c *Conn) Drop() {
	c.t.Helper()
	defer c.Close()
	half, ok := c.Conn.(interface{ CloseWrite() error })
	if !ok {
		return
	}
	_ = half.CloseWrite() // the server may have closed first
	for {
		if _, err := c.Next(); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			c.t.Fatalf("waiting for the connection to close: %v", err)
		}
	}
}

// Ping sends PINGREQ and waits for PINGRESP.
func (c *Conn) Ping() {
	c.t.Helper()
	c.Send(&packets.Pingreq{})
	await[*packets.Pingresp](c)
}

// NextID returns a packet ID that this connection has not used lately.
func (c *Conn) NextID() uint16 {
	c.lastID = c.lastID%65535 + 1
	return c.lastID
}

func (c *Conn) checkID(got, want uint16) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("got an answer for packet ID %d, want %d", got, want)
	}
}
