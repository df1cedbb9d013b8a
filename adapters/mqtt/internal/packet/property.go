package packet

// In MQTT 5 most packets have a block of properties, in any order:
//
//	+----------------+--------+-------+--------+-------+----
//	| length: varint | id: u8 | value | id: u8 | value | ...
//	+----------------+--------+-------+--------+-------+----
//
// The id decides the value's type, so an unknown property cannot be skipped.

// Property is a user property. Names may repeat, and their order matters.
type Property struct{ Name, Value string }

const (
	propPayloadFormat       = 0x01 // u8, 0 or 1
	propMessageExpiry       = 0x02 // u32
	propContentType         = 0x03 // text
	propResponseTopic       = 0x08 // text
	propCorrelationData     = 0x09 // binary
	propSubscriptionID      = 0x0B // varint, not 0
	propSessionExpiry       = 0x11 // u32
	propAssignedClientID    = 0x12 // text
	propAuthMethod          = 0x15 // text
	propAuthData            = 0x16 // binary
	propProblemInformation  = 0x17 // u8, 0 or 1
	propWillDelay           = 0x18 // u32
	propResponseInformation = 0x19 // u8, 0 or 1
	propServerReference     = 0x1C // text
	propReason              = 0x1F // text
	propReceiveMaximum      = 0x21 // u16, not 0
	propTopicAliasMaximum   = 0x22 // u16
	propTopicAlias          = 0x23 // u16, not 0
	propUser                = 0x26 // text, text
	propMaximumPacketSize   = 0x27 // u32, not 0
)

// properties reads a block of properties, or nothing in MQTT 3.1.1. It adds user properties to *users, unless users is nil.
// For any other property it calls value, which reads it from r, or reports false if this packet may not have it.
func (r *reader) properties(users *[]Property, value func(id byte) bool) {
	if r.v != V5 {
		return
	}
	block := r.take(r.varint())
	rest := r.buf
	var seen uint64 // a bit for each id; the known ones are all below 64
	for r.buf = block; r.more(); {
		switch id := r.byte(); {
		case id == propUser:
			r.userProperty(users)
		case seen&(1<<id) != 0 && (id != propSubscriptionID || !r.stored):
			r.fail(ProtocolError, "a property that may be given once is repeated")
		case value(id):
			seen |= 1 << id
		default:
			r.fail(MalformedPacket, "a property is unknown or not allowed in this packet")
		}
	}
	if r.err == nil {
		r.buf = rest
	}
}

func (r *reader) userProperty(users *[]Property) {
	name, value := r.textInPlace(), r.textInPlace()
	if r.users++; r.users > maxUserProperties && !r.stored {
		r.fail(QuotaExceeded, "a packet may have at most 1,024 user properties")
	}
	if users != nil && r.err == nil {
		*users = append(*users, Property{string(name), string(value)})
	}
}

// bit reads the property called name, which must be 0 or 1.
func (r *reader) bit(name string) byte {
	value := r.byte()
	if value > 1 {
		r.fail(ProtocolError, name+" must be 0 or 1")
	}
	return value
}

func (r *reader) subscriptionID() uint32 {
	id := r.varint()
	if id == 0 {
		r.fail(ProtocolError, "Subscription Identifier must not be 0")
	}
	return uint32(id)
}

// blockSize is the size of a block whose properties have the given size.
func blockSize(properties int) int { return varintSize(properties) + properties }

// optionalTextSize is the size of a text property that is left out when empty.
func optionalTextSize(text string) int {
	if text == "" {
		return 0
	}
	return 1 + prefixedSize(text)
}

func appendOptionalText(dst []byte, id byte, text string) []byte {
	if text == "" {
		return dst
	}
	return appendPrefixed(append(dst, id), text)
}
