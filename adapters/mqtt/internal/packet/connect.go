package packet

import "bytes"

// The body of a CONNECT, where [] is there only if its flag is set:
//
//	| "MQTT": text | level: u8 | flags: u8 | keep alive: u16 | properties |
//	| client ID: text | [will properties | will topic: text | will payload: binary] |
//	| [user name: text] | [password: binary] |
const (
	level31     = 3
	levelBridge = 0x80

	connectReserved   = 0x01
	connectCleanStart = 0x02
	connectWill       = 0x04
	connectWillQoS    = 0x18
	connectWillRetain = 0x20
	connectPassword   = 0x40
	connectUsername   = 0x80
)

// Connect is a client's first packet. No part of it aliases the frame, not even the will's payload.
type Connect struct {
	Version Version // V311 for MQTT 3.1 too, whose packets have the same layout
	V31     bool
	// Bridge says that the level had its highest bit set, as a bridging Mosquitto's has.
	Bridge     bool
	ClientID   string // may be empty
	CleanStart bool   // Clean Session in 3.1.1
	KeepAlive  uint16 // seconds
	Username   *string
	Password   []byte   // nil if absent
	Will       *Publish // its ID is 0

	// MQTT 5 only.
	WillDelay            uint32 // seconds
	SessionExpiry        uint32 // seconds
	ReceiveMaximum       uint16 // 0 if absent
	MaximumPacketSize    uint32 // 0 if absent
	TopicAliasMaximum    uint16
	NoProblemInformation bool // Request Problem Information is 0
	AuthenticationMethod *string
}

// ParseConnect decodes a whole first packet. Any error is an *Error, and with
// it only Version is set, to the version in which to answer:
//
//   - V311 for an unknown level, with UnsupportedProtocolVersion;
//   - V5 for a faulty MQTT 5 CONNECT;
//   - 0, which means to close without an answer, for what is not an MQTT
//     CONNECT, and for a faulty one of 3.1.1, as that standard demands.
func ParseConnect(frame []byte) (Connect, error) {
	v, err := connectVersion(frame)
	if err != nil {
		return Connect{Version: v}, err
	}
	r := reader{buf: frame, v: v} // from the start, as the version bears on the header
	r.header()
	c := r.connect()
	switch err := r.end(); {
	case err == nil:
		return c, nil
	case v == V5:
		return Connect{Version: V5}, err
	default:
		return Connect{}, err
	}
}

func connectVersion(frame []byte) (Version, error) {
	r := reader{buf: frame}
	if typeOf(r.header()) != TypeConnect {
		r.fail(ProtocolError, "the first packet must be CONNECT")
	}
	name, level := r.binary(), Version(r.byte())
	switch {
	case r.err != nil:
		return 0, r.err
	case string(name) == "MQTT" && (level == V311 || level == V5):
		return level, nil
	case string(name) == "MQTT" && level == V311|levelBridge, string(name) == "MQIsdp" && level&^levelBridge == level31:
		return V311, nil
	case string(name) == "MQTT" || string(name) == "MQIsdp":
		return V311, &Error{UnsupportedProtocolVersion, "only MQTT 3.1, 3.1.1 and 5.0 are supported"}
	default:
		return 0, &Error{UnsupportedProtocolVersion, "the protocol name is not MQTT"}
	}
}

func (r *reader) connect() Connect {
	r.binary() // the protocol's name
	level := r.byte()
	c := Connect{Version: r.v, V31: level&^levelBridge == level31, Bridge: level&levelBridge != 0}
	flags := r.connectFlags()
	c.CleanStart = flags&connectCleanStart != 0
	c.KeepAlive = r.uint16()
	r.connectProperties(&c)
	c.ClientID = r.text()
	if flags&connectWill != 0 {
		c.Will, c.WillDelay = r.will(flags)
	}
	if c.V31 && len(r.buf) == 0 { // 3.1 lets a client set the flags and leave the texts out
		return c
	}
	if flags&connectUsername != 0 {
		c.Username = new(r.text())
	}
	if flags&connectPassword != 0 && (!c.V31 || len(r.buf) > 0) {
		c.Password = bytes.Clone(r.binary())
	}
	return c
}

func (r *reader) connectFlags() byte {
	flags := r.byte()
	switch {
	case flags&connectReserved != 0:
		r.fail(MalformedPacket, "the reserved connect flag is set")
	case flags&connectWillQoS == connectWillQoS:
		r.fail(MalformedPacket, "the will's QoS must be 0, 1 or 2")
	case flags&connectWill == 0 && flags&(connectWillQoS|connectWillRetain) != 0:
		r.fail(ProtocolError, "Will QoS or Will Retain is set without a will")
	case r.v == V311 && flags&(connectUsername|connectPassword) == connectPassword:
		r.fail(ProtocolError, "in MQTT 3.1.1 a password needs a user name")
	}
	return flags
}

func (r *reader) connectProperties(c *Connect) {
	var authData bool
	r.properties(nil, func(id byte) bool {
		switch id {
		case propSessionExpiry:
			c.SessionExpiry = r.uint32()
		case propReceiveMaximum:
			if c.ReceiveMaximum = r.uint16(); c.ReceiveMaximum == 0 {
				r.fail(ProtocolError, "Receive Maximum must not be 0")
			}
		case propMaximumPacketSize:
			if c.MaximumPacketSize = r.uint32(); c.MaximumPacketSize == 0 {
				r.fail(ProtocolError, "Maximum Packet Size must not be 0")
			}
		case propTopicAliasMaximum:
			c.TopicAliasMaximum = r.uint16()
		case propResponseInformation:
			r.bit("Request Response Information")
		case propProblemInformation:
			c.NoProblemInformation = r.bit("Request Problem Information") == 0
		case propAuthMethod:
			c.AuthenticationMethod = new(r.text())
		case propAuthData:
			r.binary()
			authData = true
		default:
			return false
		}
		return true
	})
	if authData && c.AuthenticationMethod == nil {
		r.fail(ProtocolError, "Authentication Data needs an Authentication Method")
	}
}

func (r *reader) will(flags byte) (will *Publish, delay uint32) {
	will = &Publish{QoS: flags & connectWillQoS >> 3, Retain: flags&connectWillRetain != 0}
	r.properties(&will.User, func(id byte) bool {
		if id == propWillDelay {
			delay = r.uint32()
			return true
		}
		return r.messageProperty(will, id)
	})
	if will.Topic = r.text(); will.Topic == "" {
		r.fail(ProtocolError, "the will's topic is empty")
	}
	will.Payload = bytes.Clone(r.binary())
	will.CorrelationData = bytes.Clone(will.CorrelationData)
	return will, delay
}
