package packet

import "github.com/weirmq/weir/internal/slab"

// A PUBLISH has flags in its first byte, and a packet ID only above QoS 0:
//
//	| type: 4b | dup: 1b | QoS: 2b | retain: 1b | remaining length: varint |
//	| topic: text | [ID: u16] | properties | payload, to the end |
const (
	publishRetain = 0x01
	publishQoS    = 0x06
	publishDup    = 0x08
)

// Publish is a message, in either direction. After Parse or ParseStored, Payload and CorrelationData alias the frame.
type Publish struct {
	Topic       string // may be empty if there is a TopicAlias
	Payload     []byte
	QoS         byte
	Retain, Dup bool   // Dup is not sent at QoS 0
	ID          uint16 // not sent at QoS 0

	// MQTT 5 only. What is nil is absent, and so is a TopicAlias of 0.
	PayloadFormat   *byte
	Expiry          *uint32 // seconds
	ContentType     *string
	ResponseTopic   *string
	CorrelationData []byte // may be present and empty
	TopicAlias      uint16
	SubscriptionIDs []uint32 // only from the server
	User            []Property
}

// ParseStored decodes a PUBLISH that the server has stored, as V5. Unlike Parse, it allows subscription identifiers,
// the packet ID 0 and any number of user properties.
func ParseStored(frame []byte) (*Publish, error) {
	r := reader{buf: frame, v: V5, stored: true}
	first := r.header()
	if typeOf(first) != TypePublish {
		r.fail(MalformedPacket, "a stored packet is not a PUBLISH")
	}
	p := r.publish(first, new(slab.Strings))
	if err := r.end(); err != nil {
		return nil, err
	}
	return &p, nil
}

func checkPublishFlags(first byte) error {
	if first&publishQoS == publishQoS {
		return malformed("QoS must be 0, 1 or 2")
	}
	if first&(publishQoS|publishDup) == publishDup {
		return malformed("DUP must not be set at QoS 0")
	}
	return nil
}

func (r *reader) publish(first byte, topics *slab.Strings) Publish {
	p := Publish{QoS: first & publishQoS >> 1, Retain: first&publishRetain != 0, Dup: first&publishDup != 0}
	p.Topic = topics.Of(r.textInPlace())
	if p.QoS > 0 {
		p.ID = r.packetID()
	}
	r.properties(&p.User, func(id byte) bool {
		switch id {
		case propTopicAlias:
			if p.TopicAlias = r.uint16(); p.TopicAlias == 0 {
				r.fail(TopicAliasInvalid, "Topic Alias must not be 0")
			}
		case propSubscriptionID:
			p.SubscriptionIDs = append(p.SubscriptionIDs, r.subscriptionID())
			if !r.stored {
				r.fail(ProtocolError, "a client's PUBLISH must not have a Subscription Identifier")
			}
		default:
			return r.messageProperty(&p, id)
		}
		return true
	})
	if p.Topic == "" && p.TopicAlias == 0 {
		r.fail(ProtocolError, "the topic is empty and there is no Topic Alias")
	}
	p.Payload = r.take(len(r.buf))
	return p
}

// messageProperty reads the value of id, if both a PUBLISH and a will may have it.
func (r *reader) messageProperty(p *Publish, id byte) bool {
	switch id {
	case propPayloadFormat:
		p.PayloadFormat = new(r.bit("Payload Format Indicator"))
	case propMessageExpiry:
		p.Expiry = new(r.uint32())
	case propContentType:
		p.ContentType = new(r.text())
	case propResponseTopic:
		p.ResponseTopic = new(r.text())
	case propCorrelationData:
		p.CorrelationData = r.binary()
	default:
		return false
	}
	return true
}

// Size implements Outgoing.
func (p *Publish) Size(v Version) int {
	body, _ := p.sizes(v)
	return framed(body)
}

// Append implements Outgoing.
func (p *Publish) Append(dst []byte, v Version) []byte {
	return append(p.AppendHead(dst, v), p.Payload...)
}

// AppendHead is Append without the payload, so that a large payload need not be copied. The caller sends Payload next.
func (p *Publish) AppendHead(dst []byte, v Version) []byte {
	first := TypePublish.first() | p.QoS<<1
	if p.Retain {
		first |= publishRetain
	}
	if p.Dup && p.QoS > 0 {
		first |= publishDup
	}
	body, properties := p.sizes(v)
	dst = appendPrefixed(appendHeader(dst, first, body), p.Topic)
	if p.QoS > 0 {
		dst = appendUint16(dst, p.ID)
	}
	if v != V5 {
		return dst
	}
	return p.appendProperties(appendVarint(dst, properties))
}

func (p *Publish) sizes(v Version) (body, properties int) {
	body = prefixedSize(p.Topic) + len(p.Payload)
	if p.QoS > 0 {
		body += 2
	}
	if v != V5 {
		return body, 0
	}
	properties = p.propertiesSize()
	return body + blockSize(properties), properties
}

func (p *Publish) propertiesSize() (size int) {
	if p.PayloadFormat != nil {
		size += 1 + 1
	}
	if p.Expiry != nil {
		size += 1 + 4
	}
	if p.ContentType != nil {
		size += 1 + prefixedSize(*p.ContentType)
	}
	if p.ResponseTopic != nil {
		size += 1 + prefixedSize(*p.ResponseTopic)
	}
	if p.CorrelationData != nil {
		size += 1 + prefixedSize(p.CorrelationData)
	}
	if p.TopicAlias != 0 {
		size += 1 + 2
	}
	for _, id := range p.SubscriptionIDs {
		size += 1 + varintSize(int(id))
	}
	for _, user := range p.User {
		size += 1 + prefixedSize(user.Name) + prefixedSize(user.Value)
	}
	return size
}

func (p *Publish) appendProperties(dst []byte) []byte {
	if p.PayloadFormat != nil {
		dst = append(dst, propPayloadFormat, *p.PayloadFormat)
	}
	if p.Expiry != nil {
		dst = appendUint32(append(dst, propMessageExpiry), *p.Expiry)
	}
	if p.ContentType != nil {
		dst = appendPrefixed(append(dst, propContentType), *p.ContentType)
	}
	if p.ResponseTopic != nil {
		dst = appendPrefixed(append(dst, propResponseTopic), *p.ResponseTopic)
	}
	if p.CorrelationData != nil {
		dst = appendPrefixed(append(dst, propCorrelationData), p.CorrelationData)
	}
	if p.TopicAlias != 0 {
		dst = appendUint16(append(dst, propTopicAlias), p.TopicAlias)
	}
	for _, id := range p.SubscriptionIDs {
		dst = appendVarint(append(dst, propSubscriptionID), int(id))
	}
	for _, user := range p.User {
		dst = appendPrefixed(appendPrefixed(append(dst, propUser), user.Name), user.Value)
	}
	return dst
}
