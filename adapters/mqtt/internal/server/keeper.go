package server

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirmq/weir/broker"
)

// queueCost is about the bytes of stored state that a new queue takes, apart from its owner's name.
const queueCost = 256

// Admit implements [broker.Keeper].
func (st *shardState) Admit(tx *broker.Tx, subject string, note any) error {
	if p, ok := note.(*publication); ok && (p.QoS == 0 || p.accepted) {
		return nil
	}
	return st.fits(tx, subject, tx.StateRoom()-stateReserve/4)
}

// fits returns an error if a message on the subject would have to be stored and cannot be.
// That is so if the disk is full, or if the new queues for it would take more than room bytes of stored state.
func (st *shardState) fits(tx *broker.Tx, subject string, room int) error {
	noDisk := cmp.Or(tx.DiskRoom(), tx.Room())
	if noDisk == nil && room > len(st.sessions)*(maxClientID+queueCost)+len(st.shares)*(maxShareName+queueCost) {
		return nil
	}
	for _, t := range st.audience.AppendMatches(tx, nil, subject) {
		stores, newQueues := t.storage()
		if !stores {
			continue
		}
		room -= newQueues
		if noDisk != nil {
			return noDisk
		} else if room < 0 {
			return errStateFull
		}
	}
	return nil
}

// storage reports whether a message at QoS 1 would be stored for a subscriber, and the most bytes of stored state
// that new queues would take.
func (t subscriber) storage() (stores bool, newQueues int) {
	if sh := t.share; sh != nil {
		if sh.queue == nil {
			newQueues = len(sh.name) + queueCost
		}
		return slices.ContainsFunc(sh.members, func(sub *subscription) bool { return sub.QoS > 0 }), newQueues
	}
	for _, sub := range t.fanout.members[t.fanout.idle:] {
		if s := sub.session; sub.QoS > 0 && s.stores() {
			stores = true
			if s.own == nil {
				newQueues += len(s.id) + queueCost
			}
		}
	}
	return stores || !t.fanout.idleUsers.Empty(), newQueues
}

// Backlogs implements [broker.Keeper].
func (st *shardState) Backlogs(tx *broker.Tx) map[string]iter.Seq[broker.Backlog] {
	return map[string]iter.Seq[broker.Backlog]{"mqtt_session": backlogsOf(tx, st.sessions), "mqtt_share": backlogsOf(tx, st.shares)}
}

func backlogsOf[T backlogOwner](tx *broker.Tx, byName map[string]T) iter.Seq[broker.Backlog] {
	return func(yield func(broker.Backlog) bool) {
		for name, w := range byName {
			if size := w.size(tx); !yield(broker.Backlog{Name: name, Messages: size.messages, Bytes: size.bytes}) {
				return
			}
		}
	}
}
