package packet

// The body of a CONNACK:
//
//	| session present: u8 | code: u8 | properties |

// Connack answers a CONNECT. Properties with a zero value are left out.
type Connack struct {
	SessionPresent bool // never sent with a failure
	Code           Code // in 3.1.1 the nearest return code, or "server unavailable"

	// MQTT 5 only.
	Reason            string
	AssignedClientID  string
	SessionExpiry     uint32 // seconds
	ReceiveMaximum    uint16
	MaximumPacketSize uint32
	TopicAliasMaximum uint16
}

// Size implements Outgoing.
func (c *Connack) Size(v Version) int { return framed(c.bodySize(v)) }

// Append implements Outgoing.
func (c *Connack) Append(dst []byte, v Version) []byte {
	var present byte
	if c.SessionPresent && c.Code == Success {
		present = 1
	}
	dst = append(appendHeader(dst, TypeConnack.first(), c.bodySize(v)), present)
	if v != V5 {
		return append(dst, returnCode(c.Code))
	}
	dst = appendVarint(append(dst, byte(c.Code)), c.propertiesSize())
	dst = appendOptionalText(dst, propReason, c.Reason)
	dst = appendOptionalText(dst, propAssignedClientID, c.AssignedClientID)
	return c.appendNumbers(dst)
}

// appendNumbers adds the properties that are numbers, which take at most 16 bytes.
func (c *Connack) appendNumbers(dst []byte) []byte {
	if c.SessionExpiry != 0 {
		dst = appendUint32(append(dst, propSessionExpiry), c.SessionExpiry)
	}
	if c.ReceiveMaximum != 0 {
		dst = appendUint16(append(dst, propReceiveMaximum), c.ReceiveMaximum)
	}
	if c.MaximumPacketSize != 0 {
		dst = appendUint32(append(dst, propMaximumPacketSize), c.MaximumPacketSize)
	}
	if c.TopicAliasMaximum != 0 {
		dst = appendUint16(append(dst, propTopicAliasMaximum), c.TopicAliasMaximum)
	}
	return dst
}

func (c *Connack) bodySize(v Version) int {
	if v != V5 {
		return 2
	}
	return 2 + blockSize(c.propertiesSize())
}

func (c *Connack) propertiesSize() int {
	return optionalTextSize(c.Reason) + optionalTextSize(c.AssignedClientID) + len(c.appendNumbers(make([]byte, 0, 16)))
}

// returnCode is the nearest that a 3.1.1 CONNACK has to code.
func returnCode(code Code) byte {
	switch code {
	case Success:
		return 0
	case UnsupportedProtocolVersion:
		return 1
	case ClientIdentifierNotValid:
		return 2
	case BadUserNameOrPassword:
		return 4
	case NotAuthorized, BadAuthenticationMethod:
		return 5
	default:
		return 3 // server unavailable
	}
}
