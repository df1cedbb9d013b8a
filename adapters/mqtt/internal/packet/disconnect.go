package packet

// The body of a DISCONNECT:
//
//	| [code: u8 | [properties]] |
//
// It is empty in 3.1.1. In MQTT 5 it ends before the parts that have their default values.

// Disconnect ends a connection. A server may send it only in MQTT 5, and only without SessionExpiry.
type Disconnect struct {
	Code          Code
	Reason        string
	SessionExpiry *uint32 // seconds, in place of those in the CONNECT
}

func (r *reader) disconnect() *Disconnect {
	d := &Disconnect{}
	if r.v != V5 || !r.more() {
		return d
	}
	if d.Code = Code(r.byte()); d.Code != Success && d.Code != DisconnectWithWill && !d.Code.Failed() {
		r.fail(ProtocolError, "the reason code is not one for DISCONNECT")
	}
	if !r.more() {
		return d
	}
	r.properties(nil, func(id byte) bool {
		switch id {
		case propSessionExpiry:
			d.SessionExpiry = new(r.uint32())
		case propReason:
			d.Reason = r.text()
		case propServerReference:
			r.textInPlace()
		default:
			return false
		}
		return true
	})
	return d
}

// Size implements Outgoing.
func (d *Disconnect) Size(v Version) int { return framed(outcomeSize(v, d.Code, d.propertiesSize())) }

// Append implements Outgoing.
func (d *Disconnect) Append(dst []byte, v Version) []byte {
	properties := d.propertiesSize()
	dst = appendHeader(dst, TypeDisconnect.first(), outcomeSize(v, d.Code, properties))
	if v != V5 {
		return dst
	}
	dst = appendOptionalText(appendOutcome(dst, d.Code, properties), propReason, d.Reason)
	if d.SessionExpiry != nil {
		dst = appendUint32(append(dst, propSessionExpiry), *d.SessionExpiry)
	}
	return dst
}

func (d *Disconnect) propertiesSize() int {
	size := optionalTextSize(d.Reason)
	if d.SessionExpiry != nil {
		size += 1 + 4
	}
	return size
}
