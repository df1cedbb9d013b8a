package mqttbridge

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

const (
	pingPacket       = "\xc0\x00"
	disconnectPacket = "\xe0\x00"
	// qosBits are in the first byte of a PUBLISH.
	qosBits = 0b110
)

// errSocketEnded replaces every error for paho, which would ignore net.ErrClosed.
var errSocketEnded = errors.New("the connection has ended")

// socket is the net.Conn that paho uses. Any error ends the connection, with that error as the cause.
type socket struct {
	net.Conn
	raw     *bridge.Conn // beneath any TLS
	packets *truncator
	writing chan struct{} // a lock that keeps a ping out of the middle of another packet

	// The remote answers pings in order, and publications too. These hold the value of raw.Written at the end of each
	// packet.
	pings, publications unanswered
	ponged              chan struct{} // signals that a ping was answered

	// deliveries counts the messages that have come at QoS 1, and acks the PUBACKs written.
	deliveries, acks atomic.Int64
}

// unanswered pairs packets with their answers. An answer can be read before Write returns.
type unanswered struct {
	mu    sync.Mutex // guards the fields below
	ends  []int64
	early int // answers to packets that are not in ends yet
}

func (u *unanswered) sent(raw *bridge.Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.early > 0 {
		u.early--
		raw.Confirm(raw.Written())
	} else {
		u.ends = append(u.ends, raw.Written())
	}
}

func (u *unanswered) answered(raw *bridge.Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.ends) == 0 {
		u.early++
		return
	}
	raw.Confirm(u.ends[0])
	u.ends = u.ends[1:]
}

// observe is called with the first byte of each incoming packet.
func (s *socket) observe(first byte) {
	switch first >> 4 {
	case packets.Publish:
		if first&qosBits != 0 {
			s.deliveries.Add(1)
		}
	case packets.Pingresp:
		s.pings.answered(s.raw)
		bridge.Signal(s.ponged)
	case packets.Puback:
		s.publications.answered(s.raw)
	}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.packets.Read(p)
	if err != nil {
		return n, s.fail(err)
	}
	return n, nil
}

// Write sends one packet. After DISCONNECT it waits for the remote to close. Closing first with input unread would
// reset the connection, and the remote might not read the last acknowledgements.
func (s *socket) Write(packet []byte) (int, error) {
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if _, err := s.Conn.Write(packet); err != nil {
		return 0, s.fail(err)
	}
	switch {
	case string(packet) == disconnectPacket:
		<-s.raw.Context().Done()
	case string(packet) == pingPacket:
		s.pings.sent(s.raw)
		bridge.Signal(s.ponged) // its answer may have come already
	case packet[0]>>4 == packets.Publish:
		s.publications.sent(s.raw)
	case packet[0]>>4 == packets.Puback:
		s.acks.Add(1)
	}
	return len(packet), nil
}

func (s *socket) ping() error {
	_, err := s.Write([]byte(pingPacket))
	return err
}

// roundTrip pings, and reports whether the answer came before ctx ended. One goroutine
// calls it at a time.
func (s *socket) roundTrip(ctx context.Context) bool {
	written := s.raw.Written()
	if s.ping() != nil {
		return false
	}
	for s.raw.Confirmed() <= written {
		select {
		case <-s.ponged:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// SetWriteDeadline does nothing. paho would set enqueueTimeout here, which is
// too short for a large message.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

// Close ends the connection. paho calls it without an earlier error if the login goes unanswered or a packet cannot be
// parsed.
func (s *socket) Close() error {
	s.raw.Abort(errors.New("the remote did not answer in time, or not in MQTT 3.1.1"))
	return nil
}

func (s *socket) fail(err error) error {
	s.raw.Abort(bridge.SocketCause(err))
	return errSocketEnded
}
