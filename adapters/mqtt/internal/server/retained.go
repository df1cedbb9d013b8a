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
	alarm     *alarm
	gone      bool // it has been replaced or removed
}

// retain makes m its topic's retained message, or clears that if m has no payload.
func (srv *Server) retain(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 {
		srv.clearRetained(tx, m.Topic)
		return nil
	}
	slot, err := keep(tx, m)
	if err != nil {
		return err
	}
	if old := srv.retained.get(m.Topic); old != nil {
		srv.retire(tx, old)
	}
	put(tx, retainedPrefix+m.Topic, fmt.Sprint(slot.Ordinal, slot.Size, m.expiresAt))
	srv.addRetained(&retained{topic: m.Topic, slot: slot, expiresAt: m.expiresAt})
	return nil
}

// admitRetained returns an error if m is to be retained and cannot be.
func (srv *Server) admitRetained(tx *broker.Tx, m *message) error {
	if !m.Retain || len(m.Payload) == 0 {
		return nil
	}
	return cmp.Or(tx.DiskRoom(), srv.admitTopic(tx, m))
}

// admitTopic returns an error if retaining m would add a topic for which the state has no room.
func (srv *Server) admitTopic(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 || srv.retained.get(m.Topic) != nil {
		return nil
	}
	return cmp.Or(admit(tx, len(m.Topic)), srv.admitLevels(len(levelsOf(m.Topic))))
}

func (srv *Server) addRetained(r *retained) {
	r.topic = strings.Clone(r.topic)
	srv.levels += len(levelsOf(r.topic))
	if srv.retained.put(r); r.expiresAt != 0 {
		r.alarm = srv.schedule.add(r.expiresAt, func(tx *broker.Tx) { srv.clearRetained(tx, r.topic) })
	}
}

func (srv *Server) clearRetained(tx *broker.Tx, topic string) {
	if tx.DeleteState(retainedPrefix + topic); srv.retained.get(topic) != nil {
		srv.retire(tx, srv.retained.get(topic))
		srv.retained.remove(topic)
	}
}

func (srv *Server) retire(tx *broker.Tx, r *retained) {
	r.gone = true
	srv.levels -= len(levelsOf(r.topic))
	srv.schedule.cancel(r.alarm)
	tx.Hidden(messagesStream).Remove(r.slot)
}

// debt is retained messages that a subscription has yet to be sent.
type debt struct {
	sub      *subscription
	messages []*retained
}

// prefetchRetained loads what the next payment of debts will read, and isolates the Tx.
func prefetchRetained(tx *broker.Tx, debts []debt) {
	tx.Prefetch(1, func(int) {
		budget := newBudget()
		for _, d := range debts {
			for _, r := range d.messages {
				if !budget.spend(r) {
					return
				}
				_, _ = fetch(tx, r.slot) // this is a rehearsal
			}
		}
	})
}

type budget struct{ messages, bytes int64 }

func newBudget() budget { return budget{retainedAtOnce, retainedBytesAtOnce} }

func (b *budget) spend(r *retained) bool {
	ok := b.messages > 0 && b.bytes > 0
	b.messages, b.bytes = b.messages-1, b.bytes-r.slot.Size
	return ok
}

// payRetained sends the next of the retained messages that the session is owed. For one
// that has been replaced meanwhile it sends the successor.
func (c *conn) payRetained(tx *broker.Tx) error {
	s := c.session
	prefetchRetained(tx, s.owed)
	for budget := newBudget(); len(s.owed) > 0 && !c.ended; s.owed = s.owed[1:] {
		d := &s.owed[0]
		for ; len(d.messages) > 0 && d.sub.linked(); d.messages = d.messages[1:] {
			r := d.messages[0]
			if !budget.spend(r) || c.stalls(tx, d.sub) {
				d.sub.Owed = r.slot.Ordinal
				d.sub.save(tx)
				return nil
			} else if r.gone {
				if r = c.srv.retained.get(r.topic); r == nil {
					continue
				}
			}
			m, err := fetch(tx, r.slot)
			if err != nil {
				return err
			} else if m != nil && !m.expired(tx.Now()) && s.hearsTopic(m.Topic) {
				c.sendRetained(tx, m, d.sub.options)
			}
		}
		if d.sub.Owed = 0; d.sub.linked() {
			d.sub.save(tx)
		}
		*d = debt{}
	}
	return nil
}

// stalls reports whether a subscription's retained messages must wait for room on the disk.
func (c *conn) stalls(tx *broker.Tx, sub *subscription) bool {
	if sub.QoS == 0 || !c.session.stores() || tx.DiskRoom() == nil {
		return false
	} else if !c.stalled {
		c.stalled = true
		c.srv.schedule.add(tx.Now()+firstRetry, func(tx *broker.Tx) {
			c.stalled = false
			c.proceed(tx)
		})
	}
	return true
}

func (c *conn) sendRetained(tx *broker.Tx, m *message, o options) {
	p := parcel{message: m, retain: true}
	if p.include(o); p.qos > 0 {
		r := &c.srv.routing
		r.recipients = append(r.recipients, recipient{parcel: p, session: c.session})
		c.srv.deliver(tx, m)
	} else if out := p.packet(tx.Now()); c.takes(tx, out) {
		c.send(out, tx.Commit())
	}
}
