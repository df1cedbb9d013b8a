package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// maxReasonSize is the most bytes of a PUBACK's code and reason that go into a dead letter.
const maxReasonSize = 1000

// membership is a connection's place in a consumer group. A [broker.Feed] calls deliver with the group's entries.
type membership struct {
	attachment   *attachment
	key          groupKey
	member       *broker.Member
	feed         *broker.Feed
	streamNumber uint64 // tells the stream from a later one with the same name
	left         bool

	// subs are the subscriptions that read the group. Without any, the membership takes no more entries,
	// and leaves once those that it was sent are settled.
	subs            []*subscription
	subscriptionIDs []uint32             // of subs; replaced and never changed, since the writer reads it
	unacked         map[core.ID]struct{} // sent and not yet acknowledged
	oversized       map[core.ID]struct{} // too large for the client, and left to other members
}

// join adds the client to a group, and creates the group at start if it does not exist. tx must act for the client.
func (a *attachment) join(tx *broker.Tx, key groupKey, start core.Position) (*membership, error) {
	if len(a.members) >= maxMemberships {
		return nil, fmt.Errorf("%w: a client may be in %d groups", core.ErrFull, maxMemberships)
	}
	tx.Isolate()
	t := key.target
	m := &membership{attachment: a, key: key, unacked: map[core.ID]struct{}{}, oversized: map[core.ID]struct{}{}}
	err := key.makeGroup(tx, start)
	if err == nil {
		m.member, err = tx.AddMember(broker.MemberOptions{
			Stream: t.stream, Group: t.group, Consumer: a.session.id, Window: a.size, Transient: true, Protocol: "mqtt", Pace: m,
		})
	}
	if err != nil {
		return nil, err
	}
	info, _ := tx.Stream(t.stream)
	m.streamNumber, a.members[t] = info.Number, m
	m.feed = tx.StartFeed(broker.FeedOptions{Source: m.member, Output: a.conn.pump, Deliver: m.deliver})
	return m, nil
}

// subscriptionsChanged must be called after a subscription has started or stopped reading the group.
func (m *membership) subscriptionsChanged(tx *broker.Tx) {
	m.subs = slices.DeleteFunc(m.subs, func(sub *subscription) bool { return sub.target != m.key.target })
	m.subscriptionIDs = nil
	for _, sub := range m.subs {
		if sub.ID != 0 && !slices.Contains(m.subscriptionIDs, sub.ID) {
			m.subscriptionIDs = append(m.subscriptionIDs, sub.ID)
		}
	}
	m.leaveIfUnused(tx)
}

func (m *membership) leaveIfUnused(tx *broker.Tx) {
	if len(m.subs) == 0 && len(m.unacked) == 0 {
		m.leave(tx, core.Unattempted)
	}
}

func (m *membership) leave(tx *broker.Tx, blame core.Blame) {
	if !m.left {
		m.left = true
		delete(m.attachment.members, m.key.target)
		tx.StopFeed(m.feed)
		tx.RemoveMember(m.member, blame)
	}
}

// Room implements [broker.Pace].
func (m *membership) Room() int {
	if len(m.subs) == 0 {
		return 0
	}
	return m.attachment.room()
}

// Has implements [broker.Pace].
func (m *membership) Has(id core.ID) bool {
	_, held := m.unacked[id]
	_, oversized := m.oversized[id]
	return held || oversized
}

// deliver ends a turn of the Feed. After an error, a timer joins the group again or ends the connection.
// That is a step of its own, so it cannot hold up the client whose request caused the turn.
func (m *membership) deliver(tx *broker.Tx, batch broker.Batch) {
	if err := errors.Join(m.send(tx, batch.Entries), batch.Err); err != nil {
		tx.StopFeed(m.feed)
		tx.Schedule(tx.Now(), func(tx *broker.Tx) {
			if a := m.attachment; !m.left && a.conn.ctx.Err() == nil {
				a.fail(tx, m.rejoin(tx, err))
			}
		})
	}
}

// send puts entries in the window and the outbox. It gives up those that have expired, and leaves those that are
// too large for the client to other members.
func (m *membership) send(tx *broker.Tx, entries []broker.Delivered) error {
	if len(entries) == 0 {
		return nil
	}
	a, t, consumer := m.attachment, m.key.target, m.member.Consumer()
	b := &entryBatch{
		stream: t.stream, filter: m.key.filter, subscriptionIDs: m.subscriptionIDs, sentAt: tx.Now(),
		entries: entries[:0], packetIDs: make([]uint16, 0, len(entries)),
	}
	var expired, oversized []core.ID
	cost := 0
	for _, e := range entries {
		switch hasExpired, tooLarge := b.inspect(e, &a.conn.clientOptions); {
		case hasExpired:
			expired = append(expired, e.ID)
		case tooLarge:
			m.oversized[e.ID], oversized = struct{}{}, append(oversized, e.ID)
			tx.Lost(countOversized, "MQTT clients left entries above their Maximum Packet Size to other members", "client", consumer, "stream", t.stream, "id", e.ID)
		default:
			id := a.freeID()
			m.unacked[e.ID] = struct{}{}
			a.inflight[id] = sentMessage{awaits: packet.TypePuback, member: m, entry: e.ID}
			b.entries, b.packetIDs = append(b.entries, e), append(b.packetIDs, id)
			cost += e.Size() + packetCost
		}
	}
	a.conn.pump.Add(outgoing{entries: b}, broker.CostWithEntries(broker.Cost{Size: cost, Own: cost, Pushed: true}, b.entries), tx.Commit())
	if len(expired)+len(oversized) == 0 {
		return nil
	}
	_, termErr := tx.Term(t.stream, t.group, consumer, expired, "expired")
	_, nackErr := tx.Nack(t.stream, t.group, consumer, oversized, core.NackOptions{Delay: new(int64), Unattempted: true})
	return errors.Join(termErr, nackErr, m.pruneOversized(tx))
}

// pruneOversized forgets the oversized entries that other members have settled, once there are many.
func (m *membership) pruneOversized(tx *broker.Tx) error {
	if len(m.oversized) < 2*maxOversized {
		return nil
	}
	maps.DeleteFunc(m.oversized, func(id core.ID, _ struct{}) bool {
		pending, _ := tx.Pending(m.key.target.stream, m.key.target.group, core.PendingOptions{Start: id, End: id})
		return len(pending) == 0
	})
	if len(m.oversized) > maxOversized {
		return &packet.Error{Code: packet.PacketTooLarge, Text: "too many of the group's entries are above the client's Maximum Packet Size"}
	}
	return nil
}

// settle acknowledges entries in the group, or gives them up if the client's PUBACK has a failure code.
// It may release the lock.
func (m *membership) settle(tx *broker.Tx, ids []core.ID, ack *packet.Ack) (err error) {
	switch t := m.key.target; {
	case m.left: // the group is gone, and another may have its name
	case ack.Code.Failed():
		reason := strings.TrimSpace(fmt.Sprintf("0x%02X %s", byte(ack.Code), ack.Reason))
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "")
		_, err = tx.Term(t.stream, t.group, m.member.Consumer(), ids, reason)
	default:
		_, err = tx.Ack(t.stream, t.group, ids)
	}
	for _, id := range ids {
		delete(m.unacked, id)
	}
	m.leaveIfUnused(tx)
	if isGone(err) {
		return nil
	}
	return err
}

// rejoin replaces a membership whose stream, group or consumer was removed. For any other cause, and if an
// operator has removed the consumer, it returns an error.
func (m *membership) rejoin(tx *broker.Tx, cause error) error {
	if errors.Is(cause, broker.ErrTakenOver) {
		return &packet.Error{Code: packet.SessionTakenOver, Text: cause.Error()}
	} else if errors.Is(cause, broker.ErrRemoved) { // a client that hangs must not get its entries back
		return &packet.Error{Code: packet.AdministrativeAction, Text: "an operator has removed this consumer from its group"}
	} else if !isGone(cause) {
		return cause
	}
	m.leave(tx, core.Unattempted)
	if len(m.subs) == 0 {
		return nil
	}
	// In a new stream with the same name, every entry came after the subscription, so the group starts at the beginning.
	info, _ := tx.Stream(m.key.target.stream)
	next, err := m.attachment.join(tx, m.key, core.Position{End: info.Number == m.streamNumber})
	if err == nil {
		next.subs, m.subs = m.subs, nil
		next.subscriptionsChanged(tx)
	}
	return err
}

// isGone reports whether err is about a stream, group or consumer that was removed.
func isGone(err error) bool {
	return errors.Is(err, core.ErrNoStream) || errors.Is(err, core.ErrNoGroup) || errors.Is(err, core.ErrNoConsumer)
}
