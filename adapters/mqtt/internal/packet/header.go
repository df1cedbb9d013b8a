package packet

import "strconv"

// Every packet starts with a fixed header:
//
//	+----------+-----------+---------------------------+------
//	| type: 4b | flags: 4b | remaining length: varint  | body
//	+----------+-----------+---------------------------+------
//
// The remaining length counts the body. Only PUBLISH has flags that vary.

// MaxSize is the size of the largest packet that MQTT can express.
const MaxSize = 268435455 + 5

// Type is the kind of a packet.
type Type byte

// The packet types.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [...]string{
	TypeConnect: "CONNECT", TypeConnack: "CONNACK", TypePublish: "PUBLISH",
	TypePuback: "PUBACK", TypePubrec: "PUBREC", TypePubrel: "PUBREL", TypePubcomp: "PUBCOMP",
	TypeSubscribe: "SUBSCRIBE", TypeSuback: "SUBACK", TypeUnsubscribe: "UNSUBSCRIBE", TypeUnsuback: "UNSUBACK",
	TypePingreq: "PINGREQ", TypePingresp: "PINGRESP", TypeDisconnect: "DISCONNECT", TypeAuth: "AUTH",
}

// String returns the name that the standard uses, such as "PUBACK".
func (t Type) String() string {
	if t < TypeConnect || t > TypeAuth {
		return "type " + strconv.Itoa(int(t))
	}
	return typeNames[t]
}

func typeOf(first byte) Type { return Type(first >> 4) }

// first is the byte that a packet of this type starts with.
func (t Type) first() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return byte(t)<<4 | 0x02
	}
	return byte(t) << 4
}

// FirstByteOf31 returns the first byte of an MQTT 3.1 packet as 3.1.1 has it. Outside a
// PUBLISH, 3.1 sets DUP on a packet that is sent again, and does not fix the other flags.
func FirstByteOf31(first byte) byte {
	if t := typeOf(first); t != TypePublish {
		return t.first()
	}
	return first
}

// Length returns the size of the packet at the front of buf, or 0 if its fixed header is incomplete. It refuses a bad
// header at the first bad byte. A padded remaining length is left to the parser, because MQTT 3.1.1 allows it.
func Length(buf []byte) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	if err := checkFirst(buf[0]); err != nil {
		return 0, err
	}
	remaining, width, err := decodeVarint(buf[1:])
	if width == 0 {
		return 0, err
	}
	return 1 + width + remaining, nil
}

func checkFirst(first byte) error {
	switch t := typeOf(first); {
	case t == 0:
		return malformed("packet type 0 is reserved")
	case t == TypePublish:
		return checkPublishFlags(first)
	case first != t.first():
		return malformed("the reserved flags of " + t.String() + " are wrong")
	}
	return nil
}

// header reads the fixed header of a whole frame and returns its first byte.
func (r *reader) header() byte {
	first := r.byte()
	r.refuse(checkFirst(first))
	if r.varint() != len(r.buf) {
		r.fail(MalformedPacket, "the packet is not as long as its header says")
	}
	return first
}

func appendHeader(dst []byte, first byte, body int) []byte {
	return appendVarint(append(dst, first), body)
}

// framed is the size of a packet whose body has the given size.
func framed(body int) int { return 1 + varintSize(body) + body }
