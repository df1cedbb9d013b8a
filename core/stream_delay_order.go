package core

import (
	"iter"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Delayed entries arrive in one order and are read in another, that of their times. Reading them
// from blocks in the order of arrival would load a block for each entry. So the latest arrivals are
// sorted by time while they are still in memory. The blocks then form sorted runs, and appending the
// entries needs only one block of each run at a time.
//
// Sorting moves an entry's fields to another ordinal than its ticket has. That is local to one
// engine: effects name only tickets.

// A run has at most this many entries and about this many bytes, which bounds the time to sort it.
const maxRunEntries, maxRunBytes = 32 << 10, 8 << 20

// shift is how far a delayed entry is stored from the ordinal in its ticket.
type shift int32

func (s shift) ordinalOf(ticket sorted.Key) uint64 { return ticket.Seq + uint64(s) }

// unsortedRun is the delayed entries since the last sort. Their blocks are hot.
type unsortedRun struct {
	tickets []sorted.Key // in the order of arrival
	bytes   int
}

// addDelayed stores an entry that is due at that time.
func (d *deferredEntries) addDelayed(at uint64, fields []byte) {
	ticket, run := sorted.Key{Ms: at, Seq: d.add(fields)}, &d.unsorted
	d.schedule.Put(ticket, 0)
	run.tickets, run.bytes = append(run.tickets, ticket), run.bytes+len(fields)
	if len(run.tickets) == maxRunEntries || run.bytes >= maxRunBytes {
		d.sortRun()
	}
}

// sortRun must be called before the blocks become cold.
func (d *deferredEntries) sortRun() {
	tickets := slices.DeleteFunc(d.unsorted.tickets, func(ticket sorted.Key) bool { return !d.entries.Has(ticket.Seq) })
	if d.unsorted = (unsortedRun{}); slices.IsSortedFunc(tickets, sorted.Key.Compare) {
		return
	}
	ordinals, sources := make([]uint64, len(tickets)), make([]uint64, len(tickets))
	for i, ticket := range tickets {
		ordinals[i] = ticket.Seq
	}
	slices.SortFunc(tickets, sorted.Key.Compare)
	for i, ticket := range tickets {
		sources[i] = ticket.Seq
		d.schedule.Put(ticket, shift(ordinals[i]-ticket.Seq))
	}
	d.entries.Reorder(ordinals, sources)
}

// appendTickets encodes a page of the schedule. Each ticket is its time less the one before, and its
// ordinal. If the entry is stored at another ordinal, a 0 and that ordinal come between the two.
func appendTickets(dst []byte, tickets iter.Seq2[sorted.Key, *shift]) []byte {
	var time uint64
	for ticket, moved := range tickets {
		if dst, time = wire.AppendNumbers(dst, ticket.Ms-time), ticket.Ms; *moved != 0 {
			dst = wire.AppendNumbers(dst, 0, moved.ordinalOf(ticket))
		}
		dst = wire.AppendNumbers(dst, ticket.Seq)
	}
	return dst
}

// readTickets decodes what appendTickets wrote.
func readTickets(r *wire.Reader) iter.Seq2[sorted.Key, shift] {
	return func(yield func(sorted.Key, shift) bool) {
		for time, more := uint64(0), true; more && len(r.Rest) > 0; {
			time += r.Number()
			ticket, moved := sorted.Key{Ms: time, Seq: r.Number()}, shift(0)
			if ticket.Seq == 0 {
				stored := r.Number()
				ticket.Seq = r.Number()
				moved = shift(stored - ticket.Seq)
			}
			more = yield(ticket, moved)
		}
	}
}
