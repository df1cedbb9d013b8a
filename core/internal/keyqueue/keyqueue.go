// Package keyqueue works out which entries an ordered group can deliver next. Of Weir's
// packages it may import sorted.
//
// The caller gives an Index the group's undelivered entries in order, and the Index keeps a
// queue for each key. It is only a cache, so a new Index gives the same answers.
//
// A queue holds at most MaxLen entries. Beyond that it records the ordinal at which it
// overflowed. When such a queue becomes empty, the Index asks for the entries from that
// ordinal again. That one pass refills every overflowed queue that is at most half full.
package keyqueue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
)

const (
	// MaxLen is the most entries in one queue.
	MaxLen = 256
	// NoKey is the key of an entry that has none. Such an entry waits for no other.
	NoKey = 1
)

type queue struct {
	key      uint64
	ordinals []uint64
	overflow uint64 // the first of the key's entries that is not in ordinals, or 0
	filling  bool   // the pass is adding to it
}

// Index holds the queues of one group. To fill it, call From to learn where to read, See for
// each undelivered entry from there on, and then Passed.
type Index struct {
	busy       func(key uint64) bool
	queues     map[uint64]*queue
	overflowed map[uint64]*queue
	ready      sorted.Map[uint64] // keys that are not busy, by the first ordinal in their queues
	end        uint64             // entries below this ordinal have been seen

	needsRefill bool     // some overflowed queue is empty, and not in pass
	pass        []*queue // being refilled, in the order of their overflows
	reached     int      // how many of them the pass has come to
	filling     int
	at          uint64
}

// New returns an empty Index. busy says whether a key has an unacknowledged entry.
func New(busy func(key uint64) bool) *Index {
	return &Index{busy: busy, queues: map[uint64]*queue{}, overflowed: map[uint64]*queue{}}
}

// From returns the ordinal from which entries should be shown next.
func (x *Index) From() uint64 {
	if x.filling == 0 && x.reached == len(x.pass) {
		if x.pass, x.reached, x.at = nil, 0, 0; x.needsRefill {
			x.startPass()
		}
	}
	if len(x.pass) == 0 {
		return x.end
	}
	if x.filling == 0 {
		x.at = max(x.at, x.pass[x.reached].overflow)
	}
	return x.at
}

func (x *Index) startPass() {
	x.needsRefill = false
	for _, l := range x.overflowed {
		if len(l.ordinals) <= MaxLen/2 {
			x.pass = append(x.pass, l)
		}
	}
	slices.SortFunc(x.pass, func(a, b *queue) int { return cmp.Compare(a.overflow, b.overflow) })
}

// See adds an undelivered entry.
func (x *Index) See(ordinal, key uint64) {
	if ordinal >= x.end {
		x.Passed(ordinal + 1)
		x.seeNew(ordinal, key)
		return
	}
	for ; x.reached < len(x.pass) && x.pass[x.reached].overflow <= ordinal; x.reached++ {
		x.pass[x.reached].filling = true
		x.filling++
	}
	if l := x.queues[key]; l != nil && l.filling && !x.add(l, ordinal) {
		l.filling = false
		x.filling--
	}
}

func (x *Index) seeNew(ordinal, key uint64) {
	switch l := x.queues[key]; {
	case key == NoKey:
		x.ready.Put(sorted.Key{Seq: ordinal}, key)
	case l == nil:
		x.queues[key] = &queue{key: key}
		x.add(x.queues[key], ordinal)
	case l.overflow == 0:
		x.add(l, ordinal)
	}
}

// add appends an ordinal to a queue, and reports whether the queue had room.
func (x *Index) add(l *queue, ordinal uint64) bool {
	if len(l.ordinals) == MaxLen {
		l.overflow, x.overflowed[l.key] = ordinal, l
		return false
	}
	if l.ordinals = append(l.ordinals, ordinal); len(l.ordinals) == 1 {
		x.Free(l.key)
	}
	return true
}

// Passed says that every undelivered entry from From up to an ordinal has been shown.
func (x *Index) Passed(to uint64) {
	if x.at = to; to < x.end {
		return
	}
	for i, l := range x.pass {
		if l.filling || i >= x.reached { // it has been shown all that it had missed
			l.filling, l.overflow = false, 0
			if delete(x.overflowed, l.key); len(l.ordinals) == 0 {
				delete(x.queues, l.key)
			}
		}
	}
	x.end, x.pass, x.reached, x.filling = to, nil, 0, 0
}

// Free says that a key may have stopped being busy, and reports whether an entry
// may have been waiting for that.
func (x *Index) Free(key uint64) bool {
	l := x.queues[key]
	if l != nil && len(l.ordinals) > 0 && !x.busy(key) {
		x.ready.Put(sorted.Key{Seq: l.ordinals[0]}, key)
	}
	return l != nil
}

// Occupy says that a key has become busy.
func (x *Index) Occupy(key uint64) {
	if l := x.queues[key]; l != nil && len(l.ordinals) > 0 {
		x.ready.Delete(sorted.Key{Seq: l.ordinals[0]})
	}
}

// Len returns how many entries are ready.
func (x *Index) Len() int { return x.ready.Len() }

// Ready yields, in order, the ordinal and key of each entry that can be delivered.
// The loop must not change the Index.
func (x *Index) Ready() iter.Seq2[uint64, uint64] {
	return func(yield func(ordinal, key uint64) bool) {
		for ordinal, key := range x.ready.From(sorted.Key{}) {
			if !yield(ordinal.Seq, *key) {
				return
			}
		}
	}
}

// NextReady returns the first entry that Ready would yield at or after an ordinal.
func (x *Index) NextReady(from uint64) (ordinal, key uint64, ok bool) {
	for ordinal, key := range x.ready.From(sorted.Key{Seq: from}) {
		return ordinal.Seq, *key, true
	}
	return 0, 0, false
}

// Take forgets a ready entry, which has been delivered or has gone.
func (x *Index) Take(ordinal, key uint64) {
	x.ready.Delete(sorted.Key{Seq: ordinal})
	l := x.queues[key]
	if l == nil {
		return
	}
	if l.ordinals = l.ordinals[1:]; len(l.ordinals) > 0 {
		x.Free(key)
	} else if l.overflow == 0 {
		delete(x.queues, key)
	} else {
		x.needsRefill = true
	}
}

// Size returns how many entries the queues hold.
func (x *Index) Size() (n int) {
	for _, l := range x.queues {
		n += len(l.ordinals)
	}
	return n
}
