package server

// In format 1 each session had a queue named after its client ID, and a message's packet ID
// followed from its ordinal. A large message for many sessions lay in mqtt/messages, with a
// key for each session that referred to it.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	oldQueuePrefix = "mqtt/q/"
	oldTagSent     = 'n'
	oldTagBody     = 'b'
	oldPacketIDs   = 1 << 15
)

// migration converts the queues of format 1. If the broker is killed, it can go on from the end of any step.
type migration struct {
	sent      map[*session]uint64 // the last ordinal that had gone out
	bodies    map[core.Slot][]oldReference
	referring map[*session]bool
}

type oldReference struct {
	session *session
	ordinal uint64
}

func (mg *migration) loadPart(s *session, tag byte, number uint64, value string) (err error) {
	if tag == oldTagSent {
		mg.sent[s], err = strconv.ParseUint(value, 10, 64)
		return err
	}
	var ordinal, size uint64
	_, err = splitNumbers(value, &ordinal, &size)
	slot := core.Slot{Ordinal: ordinal, Size: int64(size)}
	mg.bodies[slot], mg.referring[s] = append(mg.bodies[slot], oldReference{s, number}), true
	return err
}

// run leaves a queue in place unless it refers to bodies. It copies the other queues one body at a time,
// which keeps the order of each. Subscriptions and spans must have been loaded.
func (mg *migration) run(tx *broker.Tx, st *shardState) error {
	adopted := map[string]bool{}
	for _, q := range st.queues {
		adopted[q.name] = true
	}
	var copied []*session
	for _, s := range st.sessions {
		if name := oldQueuePrefix + s.id; adopted[name] {
			continue
		} else if len(s.spans) > 0 || mg.referring[s] {
			copied = append(copied, s)
		} else {
			mg.adopt(tx, s)
		}
	}
	if len(mg.bodies) > 0 {
		st.log.Info("converting the queues of MQTT sessions to the present format", "sessions", len(mg.referring))
	}
	for _, slot := range slices.SortedFunc(maps.Keys(mg.bodies), func(a, b core.Slot) int { return cmp.Compare(a.Ordinal, b.Ordinal) }) {
		if err := mg.moveBody(tx, st, slot); err != nil {
			return fmt.Errorf("converting the queues of MQTT sessions: %w", err)
		}
	}
	for _, s := range copied {
		if err := mg.moveBefore(tx, s, oldQueue(tx, s).Info().Next); err != nil {
			return fmt.Errorf("converting the queue of the MQTT session %q: %w", s.id, err)
		}
		oldQueue(tx, s).Drop()
		tx.DeleteState(s.key(oldTagSent, ""))
	}
	return nil
}

func oldQueue(tx *broker.Tx, s *session) core.Hidden { return tx.Hidden(oldQueuePrefix + s.id) }

func (mg *migration) adopt(tx *broker.Tx, s *session) {
	old := oldQueue(tx, s)
	tx.DeleteState(s.key(oldTagSent, ""))
	if old.Info().Len == 0 {
		old.Drop()
		return
	}
	q := s.ownSpan(tx).queue
	q.name = oldQueuePrefix + s.id
	q.save(tx)
	for ordinal := old.Seek(0); ordinal <= mg.sent[s] && ordinal < old.Info().Next; ordinal = old.Seek(ordinal + 1) {
		mg.moved(tx, s, ordinal, entry{slot: core.Slot{Ordinal: ordinal}})
	}
	tx.Step()
}

// moved gives a converted message a lease with its former packet ID, if the message had been sent.
func (mg *migration) moved(tx *broker.Tx, s *session, former uint64, e entry) {
	if former <= mg.sent[s] {
		s.sent(tx, &lease{queue: s.own.queue, entry: e, span: s.own}, uint16((former-1)%oldPacketIDs+1), 0)
	}
}

// moveBefore copies the entries of an old queue that come before an ordinal.
func (mg *migration) moveBefore(tx *broker.Tx, s *session, end uint64) error {
	for old := oldQueue(tx, s); old.Info().Len > 0 && old.Seek(0) < end; tx.Step() {
		m, e, err := readValue(old, old.Seek(0))
		if err != nil {
			return err
		}
		to := []destination{{queue: s.ownSpan(tx).queue}}
		s.state.store(tx, m, to)
		old.Remove(e.slot)
		mg.moved(tx, s, e.slot.Ordinal, to[0].entry)
	}
	return nil
}

// moveBody stores a body like a new message, so that sessions with the same filter share one queue.
func (mg *migration) moveBody(tx *broker.Tx, st *shardState, slot core.Slot) error {
	m, err := fetchMessage(tx, slot)
	var former []core.Slot
	if m != nil && err == nil {
		former, err = mg.findRecipients(tx, &st.routing, m, mg.bodies[slot])
	}
	if err != nil {
		return err
	}
	for _, ref := range mg.bodies[slot] {
		tx.DeleteState(ref.session.numberKey(oldTagBody, ref.ordinal))
	}
	if r := &st.routing; m != nil {
		mg.findFanouts(tx, st, m, former)
		st.enqueue(tx, m, r.recipients)
		for i, to := range r.recipients {
			to.session.recipient = 0
			oldQueue(tx, to.session).Remove(former[i])
			mg.moved(tx, to.session, former[i].Ordinal, r.destinations[to.destination].entry)
		}
		r.reset()
		tx.Hidden(messagesStream).Remove(slot)
	}
	delete(mg.bodies, slot)
	tx.Step()
	return nil
}

// findRecipients adds a recipient to the routing for each reference to a body, and returns the references' slots.
// It first copies the entries that come before each reference. A session has one more reference for each share
// that chose it, and its references are next to each other.
func (mg *migration) findRecipients(tx *broker.Tx, r *routing, m *message, references []oldReference) (former []core.Slot, _ error) {
	slices.SortFunc(references, func(a, b oldReference) int { return cmp.Compare(a.ordinal, b.ordinal) })
	for _, ref := range references {
		s := ref.session
		if s.recipient == 0 {
			if err := mg.moveBefore(tx, s, ref.ordinal); err != nil {
				return nil, err
			}
		}
		stub, e, err := readValue(oldQueue(tx, s), ref.ordinal)
		if err != nil {
			return nil, err
		} else if stub != nil {
			r.recipients = append(r.recipients, recipient{delivery: delivery{message: m, qos: stub.QoS, retain: stub.Retain, ids: stub.SubscriptionIDs}, session: s})
			s.recipient, former = len(r.recipients), append(former, e.slot)
		}
	}
	return former, nil
}

// findFanouts looks for a subscription that would produce each session's last copy, unless that copy has been sent.
func (mg *migration) findFanouts(tx *broker.Tx, st *shardState, m *message, former []core.Slot) {
	r := &st.routing
	var matched []*subscription
	for _, t := range st.audience.AppendMatches(tx, nil, mqtttopic.ToSubject(m.Topic)) {
		if t.fanout != nil && !mqtttopic.Hides(t.fanout.filter, m.Topic) {
			matched = append(matched, t.fanout.members...)
		}
	}
	for _, sub := range matched {
		if sub.span != nil {
			r.open = append(r.open, sub)
		}
		at := sub.session.recipient - 1
		if at < 0 || former[at].Ordinal <= mg.sent[sub.session] {
			continue
		} else if to := &r.recipients[at]; to.servedBy(sub.options) && (to.via == nil || sub.filter < to.via.filter) {
			to.via = sub
		}
	}
}
