package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// retained says where a topic's retained message is.
type retained struct {
	topic     string
	slot      core.Slot
	expiresAt int64
	timer     *broker.Timer
	gone      bool // it has been replaced or removed
}

// retain makes m its topic's retained message. If m has no payload, it clears the topic's retained message.
func (st *shardState) retain(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 {
		st.clearRetained(tx, m.Topic)
		return nil
	}
	if err := st.admitTopic(tx, m); err != nil {
		return err
	}
	slot, err := keepMessage(tx, m)
	if err != nil {
		return err
	}
	if old := st.retained.get(m.Topic); old != nil {
		st.removeRetained(tx, old)
	}
	putState(tx, retainedPrefix+m.Topic, fmt.Sprint(slot.Ordinal, slot.Size, m.expiresAt))
	st.addRetained(tx, &retained{topic: m.Topic, slot: slot, expiresAt: m.expiresAt})
	return nil
}

// retainAccepted is retain for a message that can no longer be refused. It counts a failure.
func (st *shardState) retainAccepted(tx *broker.Tx, m *message) {
	if err := st.retain(tx, m); err != nil {
		tx.Lost(countDropped, "MQTT messages could not be retained", "topic", clip(m.Topic), "reason", err)
	}
}

// admitRetained returns an error if m is to be retained and cannot be.
func (st *shardState) admitRetained(tx *broker.Tx, m *message) error {
	if !m.Retain || len(m.Payload) == 0 {
		return nil
	}
	return cmp.Or(tx.DiskRoom(), st.admitTopic(tx, m))
}

// admitTopic returns an error if retaining m would add a topic, and the stored state has no room for it.
func (st *shardState) admitTopic(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 || st.retained.get(m.Topic) != nil {
		return nil
	}
	return cmp.Or(admit(tx, len(m.Topic)), st.admitLevels(len(levelsOf(m.Topic))))
}

func (st *shardState) addRetained(tx *broker.Tx, r *retained) {
	r.topic = strings.Clone(r.topic)
	st.levels += len(levelsOf(r.topic))
	st.retained.insert(r)
	if r.expiresAt != 0 {
		r.timer = schedule(tx, r.expiresAt, func(tx *broker.Tx) { st.clearRetained(tx, r.topic) })
	}
}

func (st *shardState) clearRetained(tx *broker.Tx, topic string) {
	tx.DeleteState(retainedPrefix + topic)
	if r := st.retained.get(topic); r != nil {
		st.removeRetained(tx, r)
		st.retained.remove(topic)
	}
}

func (st *shardState) removeRetained(tx *broker.Tx, r *retained) {
	r.gone = true
	st.levels -= len(levelsOf(r.topic))
	tx.Unschedule(r.timer)
	tx.Hidden(messagesStream).Remove(r.slot)
}

// pendingRetained is retained messages that a subscription has yet to be sent.
type pendingRetained struct {
	sub      *subscription
	messages []*retained
}

// prefetchRetained loads what the next call of sendPendingRetained will read, and isolates the Tx.
func prefetchRetained(tx *broker.Tx, pending []pendingRetained) {
	tx.Prefetch(1, func(int) {
		budget := fullBudget
		for _, p := range pending {
			for _, r := range p.messages {
				if !budget.spend(r) {
					return
				}
				_, _ = fetchMessage(tx, r.slot) // an error comes up again in the real read
			}
		}
	})
}

// budget is how much more of the retained messages one step may read.
type budget struct{ messages, bytes int64 }

var fullBudget = budget{retainedAtOnce, retainedBytesAtOnce}

func (b *budget) spend(r *retained) bool {
	ok := b.messages > 0 && b.bytes > 0
	b.messages, b.bytes = b.messages-1, b.bytes-r.slot.Size
	return ok
}

// sendPendingRetained sends the session's next retained messages. If a message has been replaced since the SUBSCRIBE,
// it sends the replacement. It may release the lock.
func (a *attachment) sendPendingRetained(tx *broker.Tx) error {
	s := a.session
	prefetchRetained(tx, s.pendingRetained)
	for budget := fullBudget; len(s.pendingRetained) > 0 && !a.ended; s.pendingRetained = s.pendingRetained[1:] {
		next := &s.pendingRetained[0]
		for ; len(next.messages) > 0 && next.sub.linked(); next.messages = next.messages[1:] {
			r := next.messages[0]
			if !budget.spend(r) || a.mustWaitForDisk(tx, next.sub) {
				next.sub.RetainedFrom = r.slot.Ordinal
				next.sub.save(tx)
				return nil
			} else if r.gone {
				r = a.state.retained.get(r.topic)
				if r == nil {
					continue
				}
			}
			m, err := fetchMessage(tx, r.slot)
			if err != nil {
				return err
			} else if m != nil && !m.expired(tx.Now()) && s.hearsTopic(m.Topic) {
				a.sendRetained(tx, m, next.sub.options)
			}
		}
		next.sub.RetainedFrom = 0
		if next.sub.linked() {
			next.sub.save(tx)
		}
		*next = pendingRetained{}
	}
	return nil
}

// mustWaitForDisk reports whether a subscription's retained messages must wait for room on the disk.
func (a *attachment) mustWaitForDisk(tx *broker.Tx, sub *subscription) bool {
	if sub.QoS == 0 || !a.session.stores() || tx.DiskRoom() == nil {
		return false
	} else if !a.waitsForDisk {
		a.waitsForDisk = true
		schedule(tx, tx.Now()+firstRetry, func(tx *broker.Tx) {
			a.waitsForDisk = false
			a.fillWindow(tx)
		})
	}
	return true
}

func (a *attachment) sendRetained(tx *broker.Tx, m *message, o options) {
	d := delivery{message: m, retain: true}
	d.include(o)
	if d.qos > 0 {
		r := &a.state.routing
		r.recipients = append(r.recipients, recipient{delivery: d, session: a.session})
		a.state.deliver(tx, m)
	} else if out := d.packet(tx.Now()); a.fits(tx, out) {
		a.conn.sendMessage(out, tx.Commit())
	}
}
