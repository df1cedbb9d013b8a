package core

import (
	"iter"
	"math"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// maxAgain is the most pending entries that one operation hands out again.
const maxAgain = 1_000_000

// ReadOptions varies Read.
type ReadOptions struct {
	// Count, if above zero, is the most entries to deliver.
	Count int64
	// MaxBytes, if above zero, ends the delivery once it has about that many.
	MaxBytes int64
	// NoAck takes due and new entries as acknowledged at once.
	NoAck bool
	// Claim also takes over pending entries that were released or have been idle
	// for MinIdle, the longest idle first.
	Claim   bool
	MinIdle int64
	// Retry marks a blocked reader's further attempt. One that finds nothing
	// leaves no trace.
	Retry bool
	// Present, if set, is asked once there is something to deliver. If it says
	// that the reader has gone, nothing is.
	Present func() bool
}

// Delivery is what one Read hands to a consumer.
type Delivery struct {
	// Again is the due and claimed entries, which come first.
	Again Redeliveries
	// New is the entries from beyond the group's cursor.
	New Entries
	// ClaimableAt, if not zero, is when a Read with the same Claim could next
	// take an entry over.
	ClaimableAt int64
}

// Len returns the number of entries delivered.
func (d *Delivery) Len() int { return d.Again.Len() + d.New.Len() }

// Read delivers entries to a consumer: those that are due, then those claimed,
// then new ones. Each is pending with the consumer until it is acknowledged.
func (tx *Tx) Read(stream, group, consumer string, opts ReadOptions) (Delivery, error) {
	return paged(tx, func() (Delivery, error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return Delivery{}, err
		}
		return tx.read(g, consumer, &opts)
	})
}

// readPlan is a Read's decision about pending entries.
type readPlan struct {
	Delivery
	due         int          // how many of Again are due rather than claimed
	gone        []sorted.Key // due, and no longer in the stream
	room, bytes int64
}

func (p *readPlan) full() bool { return p.room <= 0 || p.bytes <= 0 || p.Again.Len() == maxAgain }

func (tx *Tx) read(g *group, name string, opts *ReadOptions) (Delivery, error) {
	plan := readPlan{room: orAll(opts.Count), bytes: orAll(opts.MaxBytes)}
	if g.pending.AnyDue() {
		plan = tx.planDue(g, plan)
	}
	if opts.Claim {
		plan = tx.planClaims(g, opts.MinIdle, plan)
	}
	if plan.full() {
		plan.room = 0 // new entries must not overtake due ones
	}
	plan.New.selection = g.stream.entries.Select(g.start(&tx.pager), g.stream.entries.Next(), plan.room, plan.bytes, false)
	ids, first, last := plan.New.selection.AppendIDs(&tx.pager, tx.e.scratch())
	tx.e.ids = ids
	if err := tx.undecided(); err != nil {
		return Delivery{}, err
	}

	if plan.Len() > 0 && opts.Present != nil && !opts.Present() {
		return Delivery{}, nil
	}
	for _, id := range plan.gone {
		tx.settleOne(g, id)
	}
	if opts.Retry && plan.Len() == 0 {
		return plan.Delivery, nil
	}
	plan.Again.hold(g.stream)
	plan.New.selection.Hold()
	g.stream.entries.ReadAhead(&plan.New.selection)
	c := tx.see(g, name)
	if opts.NoAck && plan.Len() > 0 {
		tx.unneeded(g.stream)
	}
	for i, again := range plan.Again.list {
		if opts.NoAck && i < plan.due {
			tx.settleOne(g, again.ID.key())
		} else {
			tx.assign(c, again.ID, tx.now, oneMore(again.Deliveries), tx.now)
		}
	}
	if len(ids) > 0 {
		tx.moveCursor(advanceCursor, g, ID(ids[len(ids)-1]), last+1, g.readAfter(ids, first))
		if !opts.NoAck {
			tx.emit(wire.AppendIDs(tx.as(c).start(deliver, uint64(tx.now)), ids))
		}
	}
	return plan.Delivery, nil
}

func (tx *Tx) planDue(g *group, plan readPlan) readPlan {
	for id, record := range g.pending.Due() {
		if plan.full() {
			break
		}
		if !tx.planAgain(g, id, record, &plan) {
			plan.gone = append(plan.gone, id)
		}
	}
	plan.due = plan.Again.Len()
	return plan
}

func (tx *Tx) planClaims(g *group, minIdle int64, plan readPlan) readPlan {
	for id, record := range g.pending.Oldest() {
		if plan.full() {
			break
		}
		if !tx.idleFor(record, minIdle) {
			plan.ClaimableAt = record.Time + min(minIdle, math.MaxInt64-record.Time)
			break
		}
		if !record.Due {
			tx.planAgain(g, id, record, &plan)
		}
	}
	return plan
}

// planAgain adds a pending entry to the plan if it is still in the stream.
func (tx *Tx) planAgain(g *group, id sorted.Key, record *pending.Record, plan *readPlan) bool {
	entry, ok := g.stream.entries.Find(&tx.pager, id)
	if ok {
		plan.Again.add(entry, record, tx.now)
		plan.room--
		plan.bytes -= entry.Size
	}
	return ok
}

// readAfter returns the group's count of entries read once it has had ids, the
// first of which has that ordinal. As in Redis, the count goes up by one while
// nothing ahead of the cursor is missing; otherwise it is worked out from the
// ends of the stream where that is possible, and unknown where it is not.
func (g *group) readAfter(ids []sorted.Key, ordinal uint64) int64 {
	s, cursor, read := g.stream, g.cursor, g.read
	for i, key := range ids {
		id, isFirst := ID(key), i == 0 && ordinal == s.entries.First()
		noneDeleted := s.maxDeleted == ID{}
		switch {
		case read != unknownRead && !isFirst && (noneDeleted || s.maxDeleted.Less(cursor)):
			return read + int64(len(ids)-i)
		case id.Less(s.maxDeleted):
			read = unknownRead
		case id == s.last:
			read = s.added
		case isFirst && s.maxDeleted.Less(id):
			read = s.added - s.entries.Len() + 1
		default:
			read = unknownRead
		}
		cursor = id
	}
	return read
}

// History hands a consumer its own pending entries above an ID again, at most
// count if that is above zero. One that is no longer in the stream has only its ID.
func (tx *Tx) History(stream, group, consumer string, after ID, count int64) (Redeliveries, error) {
	return paged(tx, func() (own Redeliveries, _ error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return own, err
		}
		if from, ok := after.Next(); ok {
			for id, record := range g.ownedBy(consumer, from) {
				entry, _ := g.stream.entries.Find(&tx.pager, id)
				entry.ID = id
				if own.add(entry, record, tx.now); int64(own.Len()) == min(orAll(count), maxAgain) {
					break
				}
			}
		}
		if err := tx.undecided(); err != nil {
			return Redeliveries{}, err
		}
		own.hold(g.stream)
		c := tx.see(g, consumer)
		for _, entry := range own.list {
			if entry.Ordinal != 0 {
				tx.assign(c, entry.ID, tx.now, oneMore(entry.Deliveries), c.active)
			}
		}
		return own, nil
	})
}

// ownedBy yields a consumer's pending entries from an ID on, and none if there
// is no such consumer.
func (g *group) ownedBy(name string, from ID) iter.Seq2[sorted.Key, *pending.Record] {
	if c := g.consumers.get(name); c != nil {
		return g.pending.OwnedFrom(c.owner, from.key())
	}
	return func(func(sorted.Key, *pending.Record) bool) {}
}

func (tx *Tx) assign(c *consumer, id ID, time, count, active int64) {
	tx.as(c).do(assign, id.Ms, id.Seq, uint64(time), uint64(count), uint64(active))
}

func (tx *Tx) idleFor(record *pending.Record, minIdle int64) bool {
	return minIdle <= 0 || record.Owner == pending.Nobody || tx.now-record.Time >= minIdle
}

// oneMore counts a delivery. The greatest count marks an entry as fatal, and stays.
func oneMore(count int64) int64 { return min(count, math.MaxInt64-1) + 1 }
