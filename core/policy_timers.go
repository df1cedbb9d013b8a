package core

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// groupTimers is the state that a group's timer needs besides the pending list. It is derived.
type groupTimers struct {
	timer
	deadLetters      appendQueue
	deadLetteredLast bool
	expireAt         int64 // no consumer expires before

	searchWanted    bool       // a reader may be waiting for keyQueues to be filled
	searchNotBefore int64      // set after a block could not be read
	keyFrom         sorted.Key // where to look for pending entries without a key

	markedThrough  sorted.Key // the pending entries up to here are marked as removed
	droppedThrough sorted.Key // those up to here are given up, and wait for the dead-letter stream
}

// The following methods each return when one kind of work is next due, or never.

func (g *group) waitEndsAt() int64 {
	if _, record := g.pending.FirstTimed(); record != nil && !g.paused {
		return record.Until
	}
	return never
}

func (g *group) ackDeadline() int64 {
	if g.policy.AckWait > 0 && !g.paused {
		if _, record := g.pending.FirstOut(); record != nil {
			return later(uint64(record.Time), g.policy.AckWait)
		}
	}
	return never
}

func (g *group) deadLetterAt() int64 {
	if _, ok := g.pending.NextGivenUp(g.deadLetters.from); ok {
		return g.deadLetters.next(0)
	}
	return g.deadLetters.next(never)
}

func (g *group) expiryAt() int64 {
	if g.policy.ConsumerExpiry > 0 && len(g.consumers) > 0 && !g.paused {
		return g.expireAt
	}
	return never
}

func (g *group) nextSearchAt() int64 {
	if g.searchWanted || g.unkeyed() || g.unscanned() {
		return g.searchNotBefore
	}
	return never
}

func (g *group) workAt() int64 {
	if g.stream.importing {
		return never
	}
	return min(g.waitEndsAt(), g.ackDeadline(), g.deadLetterAt(), g.expiryAt(), g.nextSearchAt(), g.resumeAt())
}

// fire runs the group's timed work. Work that may read the disk goes first, because the lock
// can be released only before the first change. Dead-lettering and searching alternate so that
// neither starves.
func (g *group) fire(tx *Tx) (err error) {
	if g.stream.importing {
		return nil
	}
	if g.deadLetteredLast = g.deadLetterAt() <= tx.now && (!g.deadLetteredLast || g.nextSearchAt() > tx.now); g.deadLetteredLast {
		what := fmt.Sprintf("moving an entry of group %.200q to its dead-letter stream", g.name)
		tx.drain(g.stream, &g.deadLetters, what, func() (bool, error) { return tx.moveNextToDeadLetter(g) })
	} else if budget := searchBudget; g.nextSearchAt() <= tx.now {
		err = tx.repeatBounded(func() (bool, error) { return tx.searchSome(g, &budget) })
	}
	if err != nil {
		g.searchNotBefore = tx.now + sweepRetry
		err = fmt.Errorf("looking for the next entries of group %.200q of stream %.200q: %w", g.name, g.stream.name, err)
	}
	if tx.exists(g) && !g.stream.importing {
		if g.resumeAt() <= tx.now {
			tx.setPause(g, notPaused)
		}
		tx.retryFailed(g)
		tx.expireConsumers(g)
	}
	return err
}

// exists reports whether a group still exists. Other operations may have removed it while a
// block was loading.
func (tx *Tx) exists(g *group) bool {
	tx.find(g.stream.name) // removes the stream if it has expired
	return !g.cancelled
}

// retryFailed handles the pending entries whose AckWait or backoff has ended. Each is given
// up, waits out a backoff, is offered to other consumers, or becomes due.
func (tx *Tx) retryFailed(g *group) {
	var available []pending.Owner
	offer := func(id sorted.Key, owner pending.Owner) {
		if available == nil {
			available = tx.twoAvailable(g)
		}
		if owner != pending.Nobody && slices.ContainsFunc(available, func(other pending.Owner) bool { return other != owner }) {
			tx.postpone(g, id, pending.Offered, g.policy.AckWait)
		} else {
			tx.makeDue(g, id)
		}
	}
	for n := 0; n < maxItemsPerFiring && g.ackDeadline() <= tx.now; n++ {
		id, record := g.pending.FirstOut()
		if wait := g.policy.backoff(record.Count); record.Removed || g.policy.outOfDeliveries(record.Count) && (wait == 0 || !g.policy.BackoffLast) {
			tx.giveUp(g, id, "")
		} else if wait > 0 {
			tx.postpone(g, id, pending.TimedOut, later(uint64(record.Time), g.policy.AckWait)+wait-tx.now)
		} else {
			offer(id, record.Owner)
		}
	}
	for n := 0; n < maxItemsPerFiring && g.waitEndsAt() <= tx.now; n++ {
		if id, record := g.pending.FirstTimed(); g.policy.BackoffLast && g.policy.outOfDeliveries(record.Count) {
			tx.giveUp(g, id, "")
		} else if record.State == pending.TimedOut {
			offer(id, record.Owner)
		} else {
			tx.makeDue(g, id)
		}
	}
}

// twoAvailable returns up to two consumers that are likely to take an entry: those that are
// connected, blocked in a read, or were seen within half of AckWait. Two are enough to tell
// whether there is one besides the entry's owner.
func (tx *Tx) twoAvailable(g *group) []pending.Owner {
	available := make([]pending.Owner, 0, 2)
	for _, c := range g.consumers {
		if tx.now-c.seen <= g.policy.AckWait/2 || tx.attached(c) {
			if available = append(available, c.owner); len(available) == 2 {
				break
			}
		}
	}
	return available
}

// attached reports whether a consumer is connected as a push member or blocked in a read.
func (tx *Tx) attached(c *consumer) bool {
	return c.push || tx.e.opts.Blocked != nil && tx.e.opts.Blocked(c.group.stream.name, c.group.name, c.name)
}

func (tx *Tx) expireConsumers(g *group) {
	if g.expiryAt() > tx.now {
		return
	}
	expiry, budget := g.policy.ConsumerExpiry, 16*maxItemsPerFiring
	next := tx.now + expiry
	for _, c := range g.owners {
		switch {
		case c == nil || c.push:
		case later(uint64(c.seen), expiry) > tx.now:
			next = min(next, later(uint64(c.seen), expiry))
		case tx.attached(c):
			tx.touchConsumer(g, c.name)
		case !tx.expireConsumer(c, &budget):
			return // expireAt is unchanged, so the timer fires again at once
		}
	}
	g.expireAt = max(next, tx.now+min(sweepEvery, expiry/10+1))
}

// expireConsumer requeues a consumer's entries and then removes the consumer. It returns false
// if the budget ran out first.
func (tx *Tx) expireConsumer(c *consumer, budget *int) bool {
	g := c.group
	for ; *budget > 0; *budget-- {
		id, ok := g.pending.NextOwned(c.owner, sorted.Key{})
		if !ok {
			tx.dropConsumer(c)
			*budget--
			return true
		}
		tx.requeue(g, id, *g.pending.Get(id))
	}
	return false
}

// requeue takes an entry from its owner and makes it due. An entry in a backoff keeps waiting,
// and one that cannot be delivered again is given up.
func (tx *Tx) requeue(g *group, id sorted.Key, record pending.Record) {
	switch tx.release(g, ID(id), record.Count); {
	case g.exhausted(&record):
		tx.giveUp(g, id, "")
	case record.State == pending.TimedOut:
		tx.postpone(g, id, pending.Waiting, record.Until-tx.now)
	default:
		tx.makeDue(g, id)
	}
}
