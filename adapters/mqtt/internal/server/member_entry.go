package server

import (
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/slab"
)

// entryBatch is a group's entries in a connection's outbox. The writing goroutine turns them into packets.
type entryBatch struct {
	stream, filter  string
	subscriptionIDs []uint32
	sentAt          int64
	entries         []broker.Delivered
	packetIDs       []uint16 // one for each entry
}

// inspect reports whether an entry has expired or is too large for a client. It runs under the shard's lock,
// so it builds the entry's packet only if one of the two is possible.
func (b *entryBatch) inspect(e broker.Delivered, client *clientOptions) (expired, tooLarge bool) {
	// Writing fields as JSON or as properties makes them less than 32 times as large.
	mostSize := 32*int64(e.Size()) + int64(3*len(b.stream)+len(b.filter)+5*len(b.subscriptionIDs)+1024)
	if _, expires := e.Field(expiresField); !expires && mostSize <= int64(client.maxSize) {
		return false, false
	}
	p, expired := new(entryConverter).packet(b, e, client.version)
	return expired, p.Size(client.version) > client.maxSize
}

// entryConverter is the memory for turning entries into packets.
type entryConverter struct {
	topics     mqtttopic.Mapper
	ids        slab.Strings
	properties [2]packet.Property
}

// packet returns an entry as a PUBLISH without a packet ID, which is valid until the next call.
// If the entry's subject cannot be a topic or is reserved, the packet gets a topic that matches the subscription's filter.
func (ec *entryConverter) packet(b *entryBatch, e broker.Delivered, v packet.Version) (_ packet.Publish, expired bool) {
	from := broker.MessageOf(b.stream, e.Entry)
	topic, err := ec.topics.FromSubject(from.Subject)
	m := messageFromBroker(topic, from)
	if m.User == nil {
		m.User = ec.properties[:0]
	}
	if m.expiresAt != 0 {
		if _, _, dead := e.DeadLetter(); dead {
			m.expiresAt = 0 // its expiry may be the reason why it is a dead letter
		}
	}
	if err != nil || isReserved(topic) {
		m.Topic = strings.NewReplacer("+", "_", "#", "_").Replace(b.filter)
		m.setProperty(broker.SubjectHeader, asText(from.Subject))
	}
	if v == packet.V5 {
		m.setProperty(broker.IDHeader, ec.ids.Of(e.ID.AppendTo(make([]byte, 0, 41))))
		m.setProperty(broker.DeliveriesHeader, strconv.FormatInt(e.Deliveries, 10))
	}
	m.QoS, m.SubscriptionIDs, m.Expiry = 1, b.subscriptionIDs, m.secondsLeft(b.sentAt)
	return m.Publish, m.expired(b.sentAt)
}
