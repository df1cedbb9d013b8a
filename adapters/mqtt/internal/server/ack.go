package server

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// answered handles a PUBACK, PUBREC or PUBCOMP.
func (c *conn) answered(tx *broker.Tx, ack *packet.Ack) error {
	s := c.session
	f, known := c.flights[ack.ID]
	switch {
	case !known:
		// The answer to an earlier connection's packet is ignored until that is sent again.
		if ack.Type == packet.TypePubrec && !ack.Code.Failed() && s.leases[ack.ID] == nil {
			c.reply(tx, &packet.Ack{Type: packet.TypePubrel, ID: ack.ID, Code: packet.PacketIdentifierNotFound})
		}
		return nil
	case ack.Type == packet.TypePubrec && f.awaits == packet.TypePubcomp:
		c.reply(tx, &packet.Ack{Type: packet.TypePubrel, ID: ack.ID})
		return nil
	case ack.Type != f.awaits:
		return &packet.Error{Code: packet.ProtocolError, Text: "got a " + ack.Type.String() + " for a packet that awaits a " + f.awaits.String()}
	case f.member != nil:
		if err := f.member.settle(tx, f.entry, ack); err != nil {
			return err
		}
	case ack.Code.Failed() && ack.Type != packet.TypePubcomp:
		// MQTT forbids sending it again, even to another member of a share.
		tx.Lost(countDropped, "MQTT clients rejected messages", "client", s.id, "code", byte(ack.Code), "reason", clip(ack.Reason))
	}
	delete(c.flights, ack.ID)
	f.lease.settle(tx)
	if ack.Type == packet.TypePubrec && !ack.Code.Failed() {
		if s.releases++; s.durable {
			s.released[ack.ID] = s.releases
			put(tx, s.numberKey(tagReleased, uint64(ack.ID)), strconv.FormatUint(s.releases, 10))
		}
		c.release(tx, ack.ID)
	} else if ack.Type == packet.TypePubcomp && s.durable {
		delete(s.released, ack.ID)
		tx.DeleteState(s.numberKey(tagReleased, uint64(ack.ID)))
	}
	return nil
}

func (c *conn) release(tx *broker.Tx, id uint16) {
	c.flights[id] = flight{awaits: packet.TypePubcomp}
	c.reply(tx, &packet.Ack{Type: packet.TypePubrel, ID: id})
}

// resume starts a connection off with what its session has left unfinished.
func (c *conn) resume(tx *broker.Tx) {
	s := c.session
	for _, id := range slices.SortedFunc(maps.Keys(s.released), func(a, b uint16) int { return cmp.Compare(s.released[a], s.released[b]) }) {
		c.release(tx, id)
	}
	c.resend = slices.SortedFunc(maps.Values(s.leases), func(a, b *lease) int { return cmp.Compare(a.order, b.order) })
	c.behind = len(c.resend) > 0 || s.size(tx).messages > 0
	for sub := range s.shared {
		// Streams may have changed their subjects meanwhile.
		t, err := c.targetFor(tx, sub, sub.QoS)
		if sub.scan = 0; err != nil {
			c.srv.warn("a shared subscription goes on without a group", "id", clip(s.id), "filter", clip(sub.given), "reason", err)
		}
		if err := c.link(tx, sub, t); err != nil {
			c.srv.logger.Warn("ended a shared subscription", "client", s.id, "filter", sub.given, "reason", err)
			c.unsubscribe(tx, sub.given)
		} else if m := c.members[t]; m != nil {
			m.review(tx)
		}
	}
	c.pump(tx)
}
