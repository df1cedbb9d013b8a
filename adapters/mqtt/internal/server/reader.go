package server

import (
	"bytes"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/inbound"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// packetsAtOnce bounds the memory that a reader keeps for packets.
const packetsAtOnce = 512

// reader cuts a link's bytes into packets.
type reader struct {
	link    Link
	version packet.Version
	v31     bool // the client speaks MQTT 3.1
	limit   int
	// The wait for a read ends at deadline until there is a version, and then after
	// patience unless that is 0.
	deadline time.Time
	patience time.Duration
	stopped  atomic.Bool

	buffer  inbound.Buffer
	parser  packet.Parser
	packets []packet.Packet
}

func newReader(link Link) *reader {
	r := &reader{link: link, limit: maxConnectSize, deadline: link.Opened.Add(ConnectTime)}
	_ = r.buffer.Fill(bytes.NewReader(link.Head), r.limit) // which may be empty
	return r
}

// stop makes a read return broker.ErrClosed. It may be called on any goroutine.
func (r *reader) stop() {
	r.stopped.Store(true)
	_ = r.link.Conn.SetReadDeadline(time.Unix(1, 0)) // a closed socket fails the read too
}

// connect returns the first packet, as ParseConnect does.
func (r *reader) connect() (packet.Connect, error) {
	for {
		if head := r.buffer.Bytes(); len(head) > 0 && packet.Type(head[0]>>4) != packet.TypeConnect {
			return packet.Connect{}, &packet.Error{Code: packet.ProtocolError, Text: "the first packet is no CONNECT"}
		}
		frame, err := r.cut()
		if frame != nil {
			return packet.ParseConnect(frame)
		} else if err == nil {
			err = r.fill()
		}
		if err != nil {
			return packet.Connect{}, err
		}
	}
}

// next waits for a packet, and returns it with those that came along, up to a SUBSCRIBE,
// which may be long work. They are valid until the next call, and come before the error.
func (r *reader) next() ([]packet.Packet, error) {
	clear(r.packets)
	r.parser.Reset()
	for r.packets = r.packets[:0]; ; {
		frame, err := r.cut()
		if frame == nil {
			if err == nil && len(r.packets) == 0 {
				if err = r.fill(); err == nil {
					continue
				}
			}
			return r.packets, err
		}
		p, err := r.parser.Parse(frame, r.version)
		if err != nil {
			return r.packets, err
		}
		r.packets = append(r.packets, p)
		if _, long := p.(*packet.Subscribe); long || len(r.packets) == packetsAtOnce {
			return r.packets, nil
		}
	}
}

// cut returns the next packet's bytes, or nil if they have not all come.
func (r *reader) cut() ([]byte, error) {
	rest := r.buffer.Bytes()
	if r.v31 && len(rest) > 0 {
		rest[0] = packet.FirstByteOf31(rest[0])
	}
	size, err := packet.Length(rest)
	if size > r.limit {
		err = &packet.Error{Code: packet.PacketTooLarge, Text: "a packet may have " + strconv.Itoa(r.limit) + " bytes, and this one has " + strconv.Itoa(size)}
	}
	if err != nil || size == 0 || size > len(rest) {
		return nil, err
	}
	r.buffer.Cut(size)
	return rest[:size:size], nil
}

func (r *reader) fill() error {
	deadline := r.deadline
	if r.version != 0 {
		if deadline = (time.Time{}); r.patience > 0 {
			deadline = time.Now().Add(r.patience)
		}
	}
	if _ = r.link.Conn.SetReadDeadline(deadline); r.stopped.Load() {
		return broker.ErrClosed
	}
	err := r.buffer.Fill(r.link.Stream, r.limit)
	if err != nil && r.stopped.Load() {
		return broker.ErrClosed
	}
	return err
}
