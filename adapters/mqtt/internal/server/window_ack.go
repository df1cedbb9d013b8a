package server

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// handleAcks handles the PUBACK, PUBREC or PUBCOMP that requests start with, and returns how many requests it handled.
// Successive PUBACKs for one group's entries become one operation, and one record in the log.
func (a *attachment) handleAcks(tx *broker.Tx, requests []any) (handled int, _ error) {
	first := requests[0].(*packet.Ack)
	member := a.inflight[first.ID].member
	if member == nil || first.Type != packet.TypePuback {
		return 1, a.handleAck(tx, first)
	}
	a.acked = a.acked[:0]
	for _, request := range requests {
		ack, ok := request.(*packet.Ack)
		if !ok || ack.Type != first.Type || ack.Code != first.Code || ack.Reason != first.Reason {
			break
		}
		sent := a.inflight[ack.ID]
		if sent.member != member {
			break
		}
		a.acked = append(a.acked, sent.entry)
		delete(a.inflight, ack.ID)
	}
	return len(a.acked), member.settle(tx, a.acked, first)
}

// handleAck handles any answer but a PUBACK for a group's entry.
func (a *attachment) handleAck(tx *broker.Tx, ack *packet.Ack) error {
	s := a.session
	sent, known := a.inflight[ack.ID]
	switch {
	case !known:
		// The answer to an earlier connection's packet is ignored until that packet has been sent again.
		if ack.Type == packet.TypePubrec && !ack.Code.Failed() && s.leases[ack.ID] == nil {
			a.conn.sendAck(packet.Ack{Type: packet.TypePubrel, ID: ack.ID, Code: packet.PacketIdentifierNotFound}, tx.Commit())
		}
		return nil
	case ack.Type == packet.TypePubrec && sent.awaits == packet.TypePubcomp:
		a.sendPubrel(ack.ID, 0) // it follows the first in the outbox
		return nil
	case ack.Type != sent.awaits:
		return &packet.Error{Code: packet.ProtocolError, Text: "got a " + ack.Type.String() + " for a packet that awaits a " + sent.awaits.String()}
	case ack.Code.Failed() && ack.Type != packet.TypePubcomp:
		// MQTT forbids sending the message again, even to another member of a share.
		tx.Lost(countDropped, "MQTT clients rejected messages", "client", s.id, "code", byte(ack.Code), "reason", clip(ack.Reason))
	}
	delete(a.inflight, ack.ID)
	sent.lease.settle(tx)
	if ack.Type == packet.TypePubrec && !ack.Code.Failed() {
		var after broker.Commit
		if s.durable {
			s.lastRelease++
			s.released[ack.ID] = s.lastRelease
			putState(tx, s.numberKey(tagReleased, uint64(ack.ID)), strconv.FormatUint(s.lastRelease, 10))
		}
		if s.durable || sent.lease != nil && sent.lease.recorded {
			after = tx.Commit()
		}
		a.sendPubrel(ack.ID, after)
	} else if ack.Type == packet.TypePubcomp && s.durable {
		delete(s.released, ack.ID)
		tx.DeleteState(s.numberKey(tagReleased, uint64(ack.ID)))
	}
	return nil
}

func (a *attachment) sendPubrel(id uint16, after broker.Commit) {
	a.inflight[id] = sentMessage{awaits: packet.TypePubcomp}
	a.conn.sendAck(packet.Ack{Type: packet.TypePubrel, ID: id}, after)
}

// resume starts a new connection with what its session has left unfinished, and joins the session's groups.
func (a *attachment) resume(tx *broker.Tx) {
	s := a.session
	for _, id := range slices.SortedFunc(maps.Keys(s.released), func(x, y uint16) int { return cmp.Compare(s.released[x], s.released[y]) }) {
		a.sendPubrel(id, tx.Commit())
	}
	a.resend = slices.SortedFunc(maps.Values(s.leases), func(x, y *lease) int { return cmp.Compare(x.order, y.order) })
	a.behind = len(a.resend) > 0 || s.size(tx).messages > 0
	for sub := range s.shared {
		sub.scan = 0
		t, err := a.targetFor(tx, sub, sub.QoS) // streams may have changed their subjects meanwhile
		if err != nil {
			a.state.log.warnLimited("a shared subscription goes on without a group", "id", clip(s.id), "filter", clip(sub.given), "reason", err)
		}
		if err := a.link(tx, sub, t); err != nil {
			a.state.log.Warn("ended a shared subscription", "client", s.id, "filter", sub.given, "reason", err)
			a.unsubscribe(tx, sub.given)
		} else if m := a.members[t]; m != nil {
			m.subscriptionsChanged(tx)
		}
	}
	a.sendReady(tx)
}
