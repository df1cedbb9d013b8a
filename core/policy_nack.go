package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// maxReasonSize is the most bytes in the reason for giving up an entry.
const maxReasonSize = 1024

// NackOptions varies Nack.
type NackOptions struct {
	// Delay, if not nil, replaces the policy's backoff.
	Delay *int64
	// Unattempted does not count the entries' latest delivery.
	Unattempted bool
}

// Nack gives entries back to the group. They become due after a delay. An entry that has used
// up its deliveries is given up instead.
//
// Nack, Extend and Term work in any group. They act only on entries that the consumer holds,
// and return those IDs in order. A consumer stops holding an entry when the entry is
// acknowledged, given back, claimed or not acknowledged in time.
func (tx *Tx) Nack(stream, groupName, consumer string, ids []ID, opts NackOptions) ([]ID, error) {
	if opts.Delay != nil {
		if err := checkWait("a delay", *opts.Delay); err != nil {
			return nil, err
		}
	}
	return tx.withHeld(stream, groupName, consumer, ids, func(g *group, held []returned) error {
		for i := 0; opts.Unattempted && i < len(held); i++ {
			held[i].count = max(held[i].count-1, 0)
		}
		return tx.giveBack(g, held, giveBackOptions{delay: opts.Delay})
	})
}

// Extend restarts the AckWait of entries.
func (tx *Tx) Extend(stream, groupName, consumer string, ids []ID) ([]ID, error) {
	return tx.withHeld(stream, groupName, consumer, ids, func(g *group, held []returned) error {
		c := g.consumers.get(consumer)
		for _, r := range held {
			tx.assign(c, r.id, tx.now, r.count, c.active)
		}
		return nil
	})
}

// Renew is Extend for one particular delivery of an entry, and works even if that delivery has
// timed out. It returns false once the entry has been settled, given back or delivered again.
func (tx *Tx) Renew(stream, groupName, consumer string, id ID, deliveries int64) (bool, error) {
	g, err := tx.findGroup(stream, groupName)
	if err != nil {
		return false, err
	}
	c, record := g.consumers.get(consumer), g.pending.Get(id.key())
	if c == nil || record == nil || record.Owner != c.owner || record.Count != deliveries || record.Behind {
		return false, nil
	}
	tx.assign(c, id, tx.now, deliveries, c.active)
	return true, nil
}

// Term gives entries up. The reason, of 0 to 1,024 bytes, goes into their Origin.
func (tx *Tx) Term(stream, groupName, consumer string, ids []ID, reason string) ([]ID, error) {
	if err := checkReason(reason, len(ids)); err != nil {
		return nil, err
	}
	return tx.withHeld(stream, groupName, consumer, ids, func(g *group, held []returned) error {
		return tx.giveBack(g, held, giveBackOptions{reason: cmp.Or(reason, reasonTerm)})
	})
}

func checkReason(reason string, entries int) error {
	if len(reason) > maxReasonSize {
		return refusal{ErrTooLarge, fmt.Sprintf("a reason may have %d bytes, and this one has %d", maxReasonSize, len(reason))}
	} else if len(reason)*entries > maxDeadLetterBytes {
		return refusal{ErrTooLarge, "the reason, once for each ID, may take 16 MiB; give up fewer entries at a time"}
	}
	return nil
}

// returned is a pending entry with its delivery count.
type returned struct {
	id    ID
	count int64
}

func distinct(list []returned) []returned {
	slices.SortFunc(list, func(a, b returned) int { return a.id.Compare(b.id) })
	return slices.Compact(list)
}

func (tx *Tx) withHeld(stream, name, consumer string, ids []ID, act func(*group, []returned) error) ([]ID, error) {
	return pagedGroup(tx, stream, name, func(g *group) (done []ID, _ error) {
		c := g.consumers.get(consumer)
		var held []returned
		for _, id := range ids {
			if record := g.pending.Get(id.key()); record != nil && record.State == pending.Out && c != nil && record.Owner == c.owner {
				held = append(held, returned{id, record.Count})
			}
		}
		held = distinct(held)
		if len(held) == 0 {
			return nil, nil
		}
		if err := act(g, held); err != nil {
			return nil, err
		}
		if g.consumers.get(consumer) == c {
			tx.touchConsumer(g, consumer)
		}
		for _, r := range held {
			done = append(done, r.id)
		}
		return done, nil
	})
}

// giveBackOptions says what happens to entries that are given back.
type giveBackOptions struct {
	delay  *int64 // nil: the policy's backoff
	reason string // if not empty, they are given up
}

// giveBack takes entries from their owners, and then gives each up, makes it wait or makes it
// due. It may need blocks, so the operation must not have changed anything before calling it.
func (tx *Tx) giveBack(g *group, returns []returned, v giveBackOptions) error {
	givenUp := func(r returned) bool {
		record := g.pending.Get(r.id.key())
		return v.reason != "" || g.policy.outOfDeliveries(r.count) || record != nil && record.Removed
	}
	var toGiveUp []sorted.Key
	for _, r := range returns {
		if givenUp(r) {
			toGiveUp = append(toGiveUp, r.id.key())
		}
	}
	entries, err := tx.fetch(g, toGiveUp, maxDeadLetterBytes)
	if err != nil {
		return err
	}
	for _, r := range returns {
		tx.release(g, r.id, r.count)
		if givenUp(r) {
			tx.giveUp(g, r.id.key(), v.reason)
		} else if wait := *cmp.Or(v.delay, new(g.policy.backoff(r.count))); wait > 0 {
			tx.postpone(g, r.id.key(), pending.Waiting, wait)
		} else {
			tx.makeDue(g, r.id.key())
		}
	}
	// The group's timer moves any that are left, and reports it if the dead-letter stream
	// refuses one.
	for start := len(tx.e.batch); len(entries) > 0 && len(tx.e.batch)-start < maxDeadLetterBytes && tx.moveToDeadLetter(g, entries[0]) == nil; {
		entries = entries[1:]
	}
	tx.pager.EndOperation()
	return nil
}

func (tx *Tx) postpone(g *group, id sorted.Key, state pending.State, wait int64) {
	tx.inGroup(g).do(postpone, id.Ms, id.Seq, uint64(state), uint64(tx.now+wait))
}

func (tx *Tx) makeDue(g *group, id sorted.Key) { tx.inGroup(g).do(makeDue, id.Ms, id.Seq) }
