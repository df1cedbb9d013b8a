package mqttbridge

import (
	"context"
	"errors"
	"io"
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

// errSocketEnded is all that paho is told, since it takes no notice of net.ErrClosed.
var errSocketEnded = errors.New("the connection has ended")

// socket is the net.Conn that paho is given. Any error ends the connection's
// life, with that error as the cause.
type socket struct {
	net.Conn
	raw     *bridge.Socket // beneath any TLS
	packets io.Reader
	life    context.Context
	abort   context.CancelCauseFunc
	writing chan struct{} // has a token during a Write, which keeps a ping out of the middle of another packet

	// The remote answers pings in order, and publications too. These have raw.Written at
	// the end of each.
	pings, publications unanswered
	ponged              chan struct{} // a token says that a ping was answered

	// deliveries counts the messages that have come at QoS 1, and acks the PUBACKs written.
	deliveries, acks atomic.Int64
}

// unanswered pairs packets with their answers. An answer can be read before Write returns.
type unanswered struct {
	mu    sync.Mutex // guards the fields below
	ends  []int64
	early int // answers to packets that are not in ends yet
}

func (u *unanswered) sent(raw *bridge.Socket) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.early > 0 {
		u.early--
		raw.Confirm(raw.Written())
	} else {
		u.ends = append(u.ends, raw.Written())
	}
}

func (u *unanswered) answered(raw *bridge.Socket) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.ends) == 0 {
		u.early++
		return
	}
	raw.Confirm(u.ends[0])
	u.ends = u.ends[1:]
}

// observe is told the first byte of each packet that begins to arrive.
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

// Write sends one packet. After DISCONNECT it waits for the remote to close,
// because closing first with input unread resets the connection, and the remote
// may then never read our last acknowledgements.
func (s *socket) Write(packet []byte) (int, error) {
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if _, err := s.Conn.Write(packet); err != nil {
		return 0, s.fail(err)
	}
	switch {
	case string(packet) == disconnectPacket:
		<-s.life.Done()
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

// pingEvery pings whether or not earlier pings are answered. paho would wait, and the
// remote would take the bridge for dead while a large message is on its way here.
func (s *socket) pingEvery(period time.Duration) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			_, _ = s.Write([]byte(pingPacket)) // a failure ends life
		case <-s.life.Done():
			return
		}
	}
}

// roundTrip pings, and reports whether the answer came before ctx ended. One goroutine
// calls it at a time.
func (s *socket) roundTrip(ctx context.Context) bool {
	written := s.raw.Written()
	if _, err := s.Write([]byte(pingPacket)); err != nil {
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

// SetWriteDeadline does nothing. paho would set handOverTimeout here, which is
// too short for a large message.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

// Close ends the connection's life. paho gets here without an error of the
// socket's when the login goes unanswered or it cannot parse a packet.
func (s *socket) Close() error {
	s.abort(errors.New("the remote did not answer in time, or not in MQTT 3.1.1"))
	return nil
}

func (s *socket) fail(err error) error {
	s.abort(bridge.SocketCause(err))
	return errSocketEnded
}
