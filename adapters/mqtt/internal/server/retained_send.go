package server

import "github.com/weirmq/weir/broker"

// pendingRetained is retained messages that a subscription has yet to be sent.
type pendingRetained struct {
	sub *subscription
	*retainedSearch
}

// prefetchRetained loads what the next call of sendPendingRetained will read, and isolates the Tx.
func prefetchRetained(tx *broker.Tx, pending []pendingRetained) {
	tx.Prefetch(1, func(int) {
		budget := fullBudget
		for _, p := range pending {
			for _, r := range p.found {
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

// sendPendingRetained sends the session's next retained messages. It may release the lock.
func (a *attachment) sendPendingRetained(tx *broker.Tx) error {
	s := a.session
	wanted, effort := retainedAtOnce, searchAtOnce
	for _, p := range s.pendingRetained {
		if !p.sub.linked() {
			p.found, p.rest = nil, nil
		} else if !p.advance(s, wanted, &effort) {
			break
		}
		wanted -= len(p.found)
	}
	prefetchRetained(tx, s.pendingRetained)
	for budget := fullBudget; len(s.pendingRetained) > 0 && !a.ended; s.pendingRetained = s.pendingRetained[1:] {
		next := &s.pendingRetained[0]
		if next.sub.linked() {
			err := a.sendFound(tx, *next, &budget)
			next.sub.RetainedFrom = next.first()
			next.sub.save(tx)
			if err != nil || next.sub.RetainedFrom != 0 {
				return err
			}
		}
		*next = pendingRetained{}
	}
	return nil
}

// sendFound sends what a search has found, within a budget. If a message has been replaced since the SUBSCRIBE,
// it sends the replacement.
func (a *attachment) sendFound(tx *broker.Tx, p pendingRetained, budget *budget) error {
	for ; len(p.found) > 0; p.found = p.found[1:] {
		r := p.found[0]
		if p.wasGone(r) {
			continue
		} else if !budget.spend(r) || a.mustWaitForDisk(tx, p.sub) {
			break
		} else if r.removal != 0 {
			r = a.state.retained.get(r.topic)
			if r == nil {
				continue
			}
		}
		m, err := fetchMessage(tx, r.slot)
		if err != nil {
			return err
		} else if m != nil && !m.expired(tx.Now()) && a.session.hearsTopic(m.Topic) {
			a.sendRetained(tx, m, p.sub.options)
		}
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
