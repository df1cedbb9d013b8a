package packet

// The body of a PUBACK, PUBREC, PUBREL or PUBCOMP:
//
//	| ID: u16 | [code: u8 | [properties]] |
//
// In 3.1.1 it ends after the ID. In MQTT 5 it ends before the parts that have their default values.

// Ack is a step in the exchange that follows a PUBLISH, in either direction.
type Ack struct {
	Type   Type // PUBACK, PUBREC, PUBREL or PUBCOMP
	ID     uint16
	Code   Code   // MQTT 5 only
	Reason string // MQTT 5 only
}

func (r *reader) ack(t Type) Ack {
	a := Ack{Type: t, ID: r.packetID()}
	if r.v != V5 || !r.more() {
		return a
	}
	if a.Code = Code(r.byte()); !ackMayCarry(t, a.Code) {
		r.fail(ProtocolError, "the reason code is not one for "+t.String())
	}
	if r.more() {
		r.properties(nil, func(id byte) bool {
			if id == propReason {
				a.Reason = r.text()
			}
			return id == propReason
		})
	}
	return a
}

// ackMayCarry accepts any failure code, even one that the specification does not list. The server treats all alike.
func ackMayCarry(t Type, code Code) bool {
	if t == TypePubrel || t == TypePubcomp {
		return code == Success || code == PacketIdentifierNotFound
	}
	return code == Success || code == NoMatchingSubscribers || code.Failed()
}

// Size implements Outgoing.
func (a *Ack) Size(v Version) int {
	return framed(2 + outcomeSize(v, a.Code, optionalTextSize(a.Reason)))
}

// Append implements Outgoing.
func (a *Ack) Append(dst []byte, v Version) []byte {
	properties := optionalTextSize(a.Reason)
	dst = appendUint16(appendHeader(dst, a.Type.first(), 2+outcomeSize(v, a.Code, properties)), a.ID)
	if v != V5 {
		return dst
	}
	return appendOptionalText(appendOutcome(dst, a.Code, properties), propReason, a.Reason)
}

// outcomeSize is the size of the code and properties that end an Ack or a DISCONNECT, in their shortest form.
func outcomeSize(v Version, code Code, properties int) int {
	switch {
	case v != V5 || code == Success && properties == 0:
		return 0
	case properties == 0:
		return 1
	default:
		return 1 + blockSize(properties)
	}
}

// appendOutcome adds what comes before the properties themselves.
func appendOutcome(dst []byte, code Code, properties int) []byte {
	if code != Success || properties > 0 {
		dst = append(dst, byte(code))
	}
	if properties > 0 {
		dst = appendVarint(dst, properties)
	}
	return dst
}
