// Package packet is a server's codec for MQTT 3.1, 3.1.1 and 5.0. It does no I/O, and may import only internal/slab.
// Length finds where a packet ends, ParseConnect and a Parser decode what a client sends, and an Outgoing encodes itself.
//
// Decoding is strict, and allocates only for bytes that the frame really has. It checks only the packet's layout.
// The server checks the rest, such as wildcards in topics, the syntax of filters, client IDs, aliases and packet IDs.
package packet

import "github.com/weirmq/weir/internal/slab"

// Version is the protocol level that a CONNECT names.
type Version byte

// The versions that are spoken.
const (
	V311 Version = 4
	V5   Version = 5
)

// Limits on one packet from a client, refused with QuotaExceeded. Without them
// a few bytes on the wire could each stand for many more in memory.
const (
	maxUserProperties = 1024
	maxFilters        = 10_000
)

// Packet is what a client sends after its CONNECT: *Publish, *Ack, *Subscribe, *Unsubscribe, Pingreq or *Disconnect.
type Packet any

// Outgoing is what a server sends: *Publish, *Ack, *Connack, *Suback, *Disconnect or Pingresp. In MQTT 3.1.1, the
// fields of MQTT 5 are left out. Encoding checks nothing: strings must be valid MQTT text, numbers must be in range,
// and Size must be at most MaxSize.
type Outgoing interface {
	// Append adds the packet to dst, and allocates only to grow dst.
	Append(dst []byte, v Version) []byte
	// Size is the number of bytes that Append adds.
	Size(v Version) int
}

// Parser decodes one client's packets, and reuses its memory. The zero value is ready.
// Topics share their allocations, so clone one to keep it for long.
type Parser struct {
	publishes []Publish
	acks      []Ack
	topics    slab.Strings
}

// Reset makes the packets that Parse has returned invalid. Their strings stay valid.
func (ps *Parser) Reset() {
	clear(ps.publishes)
	clear(ps.acks)
	ps.publishes, ps.acks = ps.publishes[:0], ps.acks[:0]
}

// Parse decodes a whole packet that follows the CONNECT. Only the Payload and CorrelationData of a Publish alias frame.
// Any error is an *Error. A second CONNECT, an AUTH or a server's packet is a ProtocolError.
func (ps *Parser) Parse(frame []byte, v Version) (Packet, error) {
	r := reader{buf: frame, v: v}
	first := r.header()
	if r.err != nil {
		return nil, r.err
	}
	var p Packet
	switch t := typeOf(first); t {
	case TypePublish:
		ps.publishes = append(ps.publishes, r.publish(first, &ps.topics))
		p = &ps.publishes[len(ps.publishes)-1]
	case TypePuback, TypePubrec, TypePubrel, TypePubcomp:
		ps.acks = append(ps.acks, r.ack(t))
		p = &ps.acks[len(ps.acks)-1]
	case TypeSubscribe:
		p = r.subscribe()
	case TypeUnsubscribe:
		p = r.unsubscribe()
	case TypePingreq:
		p = Pingreq{}
	case TypeDisconnect:
		p = r.disconnect()
	case TypeConnect:
		r.fail(ProtocolError, "CONNECT may be sent only once")
	case TypeAuth:
		r.fail(ProtocolError, "AUTH was sent, but no authentication method is in use")
	default:
		r.fail(ProtocolError, "only a server may send "+t.String())
	}
	if err := r.end(); err != nil {
		return nil, err
	}
	return p, nil
}
