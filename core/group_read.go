package core

import (
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

const (
	// MaxRedeliveries is the most pending entries that one operation delivers again.
	MaxRedeliveries = 1_000_000
	// maxDiscarded is the most pending entries that one read drops or gives up while it looks
	// for entries to deliver again.
	maxDiscarded = 4096
)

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
	// Retry marks a repeated attempt by a blocked reader. If it finds nothing, it does not
	// count as the consumer being seen.
	Retry bool
	// Skip, if set, picks due entries that are left for other consumers.
	Skip func(ID) bool
	// Present, if set, is called once there is something to deliver. If it returns false, the
	// reader has gone and nothing is delivered.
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
	budget := searchBudget
	return paged(tx, func() (Delivery, error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return Delivery{}, err
		}
		plan, err := tx.planRead(g, consumer, &opts, &budget)
		if err != nil || plan.Len() > 0 && opts.Present != nil && !opts.Present() {
			return Delivery{}, err
		}
		tx.carryOutRead(g, consumer, &opts, &plan)
		return plan.Delivery, nil
	})
}

// readPlan is a Read's decision.
type readPlan struct {
	Delivery
	due             int          // how many of Again are due rather than claimed
	gone, exhausted []sorted.Key // due entries that have left the stream, and those that are out of deliveries
	room, bytes     int64

	ids         []sorted.Key // of New
	first, last uint64       // ordinals of New; in a group that searches, first is the cursor's and last is unused
	picks       []pick       // in a group that searches
}

func (p *readPlan) full() bool {
	return p.room <= 0 || p.bytes <= 0 || p.Again.Len() == MaxRedeliveries
}

func (p *readPlan) tooManyDiscarded() bool { return len(p.gone)+len(p.exhausted) >= maxDiscarded }

// planRead decides which entries a read delivers. It emits no effect.
func (tx *Tx) planRead(g *group, name string, opts *ReadOptions, budget *int) (plan readPlan, err error) {
	if g.paused {
		return plan, tx.blocksErr()
	} else if g.unkeyed() {
		tx.e.searchLater(g)
		return plan, tx.blocksErr()
	}
	plan.room, plan.bytes = orAll(opts.Count), orAll(opts.MaxBytes)
	if g.pending.AnyDue() {
		plan = tx.planDue(g, name, opts.Skip, plan)
	}
	if opts.Claim {
		plan = tx.planClaims(g, opts.MinIdle, plan)
	}
	if plan.full() {
		plan.room = 0 // new entries must not overtake due ones
	} else if limit := g.policy.MaxPending; limit > 0 && !opts.NoAck {
		plan.room = min(plan.room, limit-int64(g.pending.Live()-len(plan.gone)))
	}
	if g.searches() {
		return tx.planOrdered(g, opts.Retry, budget, plan)
	}
	plan.New.selection = g.stream.entries.Select(g.start(&tx.pager), g.stream.entries.Next(), plan.room, plan.bytes, false)
	plan.ids, plan.first, plan.last = plan.New.selection.AppendIDs(&tx.pager, tx.e.scratch())
	tx.e.ids = plan.ids
	return plan, tx.blocksErr()
}

// carryOutRead emits the effects of a plan, and keeps the planned entries' files until the
// caller has read them.
func (tx *Tx) carryOutRead(g *group, name string, opts *ReadOptions, plan *readPlan) {
	for _, id := range plan.gone {
		tx.dropMissing(g, id)
	}
	if len(plan.gone) > 0 && g.ordered() || plan.tooManyDiscarded() {
		tx.e.searchLater(g) // there may be more now, and this reader may be about to block
	}
	if g.filter != nil && len(plan.ids) == 0 {
		tx.skipUnwanted(g, plan.first)
	}
	if tx.giveUpAll(g, plan.exhausted); opts.Retry && plan.Len() == 0 {
		return
	}
	tx.count(g, GroupTotals{Delivered: int64(plan.Len()), Redelivered: int64(plan.Again.Len())})
	plan.Again.hold(g.stream)
	plan.New.selection.Hold()
	g.stream.entries.ReadAhead(&plan.New.selection)
	c := tx.touchConsumer(g, name)
	if opts.NoAck && plan.Len() > 0 {
		tx.planAckedSweep(g.stream)
	}
	for i, again := range plan.Again.list {
		if opts.NoAck && i < plan.due {
			tx.settleOne(g, again.ID.key())
		} else {
			tx.assign(c, again.ID, tx.now, oneMore(again.Deliveries), tx.now)
		}
	}
	if len(plan.ids) == 0 {
		return
	}
	tx.endSkipping(g, ID(plan.ids[0]))
	if g.abandoned.Len() > 0 { // after the cursor was set back
		for ordinal := range plan.New.selection.Ordinals() {
			tx.unabandon(g, ordinal)
		}
	}
	if plan.picks != nil {
		tx.passOver(g, plan)
	} else {
		tx.moveCursor(advanceCursor, g, ID(plan.ids[len(plan.ids)-1]), plan.last+1, g.readAfter(plan.ids, plan.first))
	}
	if !opts.NoAck {
		tx.emit(wire.AppendIDs(tx.as(c).start(deliver, uint64(tx.now)), plan.ids))
	}
	for i, p := range plan.picks {
		if !opts.NoAck && g.policy.OrderBy != "" {
			tx.inGroup(g).do(keyEntry, plan.ids[i].Ms, plan.ids[i].Seq, p.key)
		}
		g.keyQueues.Take(p.ordinal, p.key)
	}
	if opts.NoAck && g.filter != nil { // a sweep cannot tell which entries a filtered group has received
		for i, p := range plan.picks {
			tx.dropAcked(g.stream, []block.Entry{{ID: plan.ids[i], Ordinal: p.ordinal, Size: p.size}})
		}
	}
}

func (tx *Tx) planDue(g *group, name string, skip func(ID) bool, plan readPlan) readPlan {
	reader := pending.Nobody
	if c := g.consumers.get(name); c != nil {
		reader = c.owner
	}
	for id, record := range g.pending.Due(reader) {
		if plan.full() || plan.tooManyDiscarded() {
			break
		}
		if (skip == nil || !skip(ID(id))) && !tx.planRedelivery(g, id, record, &plan) {
			plan.gone = append(plan.gone, id)
		}
	}
	plan.due = plan.Again.Len()
	return plan
}

func (tx *Tx) planClaims(g *group, minIdle int64, plan readPlan) readPlan {
	for id, record := range g.pending.Oldest() {
		if plan.full() || plan.tooManyDiscarded() {
			break
		}
		if !tx.idleFor(record, minIdle) {
			plan.ClaimableAt = record.Time + min(minIdle, math.MaxInt64-record.Time)
			break
		}
		tx.planRedelivery(g, id, record, &plan)
	}
	return plan
}

// planRedelivery adds a pending entry to the plan, and reports false if it is no longer
// in the stream.
func (tx *Tx) planRedelivery(g *group, id sorted.Key, record *pending.Record, plan *readPlan) bool {
	if g.policy.outOfDeliveries(record.Count) {
		plan.exhausted = append(plan.exhausted, id)
		return true
	}
	entry, ok := g.find(&tx.pager, id)
	if ok {
		plan.Again.add(entry, record, tx.now)
		plan.room--
		plan.bytes -= entry.Size
	}
	return ok
}

// readAfter returns the group's count of entries read after it receives ids. ordinal is that
// of ids[0]. As in Redis, the count goes up by one per entry while no entry ahead of the
// cursor has been deleted. Otherwise it is computed from the ends of the stream if possible,
// and is unknown if not.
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

func (tx *Tx) assign(c *consumer, id ID, time, count, active int64) {
	tx.as(c).do(assign, id.Ms, id.Seq, uint64(time), uint64(count), uint64(active))
}

func (tx *Tx) idleFor(record *pending.Record, minIdle int64) bool {
	return minIdle <= 0 || record.Owner == pending.Nobody || tx.now-record.Time >= minIdle
}

// oneMore adds 1 to a delivery count. The greatest count marks an entry as fatal, and does not
// change.
func oneMore(count int64) int64 { return min(count, math.MaxInt64-1) + 1 }
