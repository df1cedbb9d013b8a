package core

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/core/internal/block"
)

// datedEntry is an entry's ordinal and its arrival time, which is 0 if that is unknown.
type datedEntry struct {
	ordinal uint64
	at      int64
}

// BacklogAge returns how long ago the oldest entry arrived that a group has not acknowledged, whether it has been
// delivered or not. known is false if there is no such entry, or no record of when it arrived.
func (tx *Tx) BacklogAge(stream, name string) (ms int64, known bool, _ error) {
	budget := searchBudget
	return tx.age(pagedGroup(tx, stream, name, func(g *group) (int64, error) {
		lag, err := tx.lag(g, &budget)
		at := tx.oldestPending(g)
		if err == nil && lag > 0 {
			if next := tx.oldestUndelivered(g); at == 0 || next != 0 && next < at {
				at = next
			}
		}
		return at, cmp.Or(err, tx.blocksErr())
	}))
}

// PendingAge is BacklogAge for the pending entries alone. A redelivery does not reset it.
func (tx *Tx) PendingAge(stream, name string) (ms int64, known bool, _ error) {
	return tx.age(pagedGroup(tx, stream, name, func(g *group) (int64, error) { return tx.oldestPending(g), tx.blocksErr() }))
}

func (tx *Tx) age(arrival int64, err error) (ms int64, known bool, _ error) {
	if arrival == 0 || err != nil {
		return 0, false, err
	}
	return max(tx.now-arrival, 0), true, nil
}

func (tx *Tx) oldestPending(g *group) (arrival int64) {
	id, ok := g.pending.Next(ID{}.key())
	if !ok {
		return 0
	}
	var entry block.Entry
	if len(g.stream.arrivals.list) > 0 {
		entry, _ = g.stream.entries.Find(&tx.pager, id)
	}
	return tx.arrivalOf(g.stream, entry.Ordinal, ID(id))
}

// oldestUndelivered remembers its answer, so that a group which has stopped costs no further read of the disk.
func (tx *Tx) oldestUndelivered(g *group) (arrival int64) {
	s := g.stream
	ordinal, held := g.held.Next(0)
	if !held {
		if ordinal = g.start(&tx.pager); g.filter != nil {
			ordinal = g.filter.nextCandidate(s, ordinal)
		}
	}
	ordinal, ok := s.firstLive(ordinal)
	if !ok || tx.pager.Err() != nil {
		return 0
	}
	if g.undelivered.ordinal != ordinal {
		entry, _ := s.entries.At(&tx.pager, ordinal, block.WithoutFields)
		if tx.pager.Err() != nil {
			return 0
		}
		g.undelivered = datedEntry{ordinal, tx.arrivalOf(s, ordinal, ID(entry.ID))}
	}
	return g.undelivered.at
}

// IDsAt returns the lowest ID that an entry added at or after a time can have, and the highest that one added at or
// before it can have. The IDs' own times decide, unless clients have given the stream IDs that are not times.
// The stream need not exist.
func (tx *Tx) IDsAt(stream string, time int64) (lowest, highest ID, _ error) {
	time = max(time, 0)
	ids, err := paged(tx, func() ([2]ID, error) {
		s := tx.find(stream)
		if s == nil || len(s.arrivals.list) == 0 || tx.hasTimeIDs(s) {
			return [2]ID{{Ms: uint64(time)}, {uint64(time), math.MaxUint64}}, tx.blocksErr()
		}
		from, _ := tx.lastIDBefore(s, s.arrivedAfter(&tx.pager, max(time-1, 0))).Next()
		through := MaxID()
		if time < tx.now {
			through = tx.lastIDBefore(s, s.arrivedAfter(&tx.pager, time))
		}
		return [2]ID{from, through}, tx.blocksErr()
	})
	return ids[0], ids[1], err
}

func (tx *Tx) hasTimeIDs(s *stream) bool {
	first, _ := s.entries.At(&tx.pager, s.entries.First(), block.WithoutFields)
	return tx.isTime(ID(first.ID)) && s.last.Ms < latestClock
}

// lastIDBefore returns the highest ID below those of the entries from an ordinal on.
func (tx *Tx) lastIDBefore(s *stream, ordinal uint64) ID {
	ordinal, ok := s.firstLive(ordinal)
	if !ok {
		return s.last
	}
	entry, _ := s.entries.At(&tx.pager, ordinal, block.WithoutFields)
	before, _ := ID(entry.ID).Previous()
	return before
}

// firstLive returns the ordinal of the first entry from an ordinal on that is still in the stream.
func (s *stream) firstLive(from uint64) (ordinal uint64, ok bool) {
	segment, ok := s.entries.FirstSegment(from)
	for ordinal = segment.From; ok && !segment.Has(ordinal); {
		ordinal++
	}
	return ordinal, ok
}
