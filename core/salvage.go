package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/checkpoint"
)

func (e source) streamsByName() []*stream {
	return slices.SortedFunc(maps.Values(e.streams), func(a, b *stream) int { return cmp.Compare(a.name, b.name) })
}

// repair runs effects that no log will hold, since a checkpoint follows.
func (e source) repair(emit func(*Tx)) {
	var tx Tx
	e.Begin(&tx, 0)
	emit(&tx)
	e.Seal(nil)
}

func (e source) GiveUpBlocks(numbers []uint64) (losses []checkpoint.Loss) {
	files := map[uint64]bool{}
	for _, number := range numbers {
		files[number] = true
	}
	e.repair(func(tx *Tx) {
		for _, s := range e.streamsByName() {
			var previous uint64
			for _, lost := range s.entries.Unreadable(files) {
				if previous == 0 || s.entries.Count(previous+1, lost.First) > 0 {
					losses = append(losses, checkpoint.Loss{Stream: s.name, First: ID(lost.FirstID).String()})
				}
				loss := &losses[len(losses)-1]
				loss.Last, loss.Entries, previous = ID(lost.LastID).String(), loss.Entries+lost.N, lost.Last
				if lost.N == s.entries.Len() || lost.Bytes > s.entries.Bytes() {
					lost.Bytes = s.entries.Bytes()
				}
				tx.removeRun(s, lost.Run)
			}
		}
	})
	return losses
}

// sighting is what batches that cannot be applied show of one stream.
type sighting struct {
	name    string
	last    ID
	entries int64
}

func (e source) GiveUpBatches(batches func(visit func(batch []byte))) (losses []checkpoint.Loss) {
	seen := map[uint64]*sighting{}
	batches(func(batch []byte) { skim(batch, seen) })
	e.repair(func(tx *Tx) {
		// The unreadable batch may have added to any stream.
		for _, s := range e.streamsByName() {
			first, ok := s.last.Next()
			loss := checkpoint.Loss{Stream: s.name, First: first.String()}
			if later := seen[s.number]; later != nil && s.last.Less(later.last) {
				loss.Entries = later.entries
				tx.in(s).do(setLastID, later.last.Ms, later.last.Seq, uint64(s.added), s.maxDeleted.Ms, s.maxDeleted.Seq, 0, 0)
			}
			if delete(seen, s.number); ok {
				losses = append(losses, loss)
			}
		}
	})
	for _, number := range slices.Sorted(maps.Keys(seen)) {
		later := seen[number]
		losses = append(losses, checkpoint.Loss{
			Stream: cmp.Or(later.name, fmt.Sprintf("(number %d, made in the unreadable part)", number)), First: "0-1", Entries: later.entries,
		})
	}
	return losses
}

// skim notes the streams and appends in a batch, without the state that it was made in.
func skim(batch []byte, seen map[uint64]*sighting) {
	current := new(sighting)
	for r := (wire.Reader{Rest: batch}); len(r.Rest) > 0 && effects[r.Rest[0]].apply != nil; {
		k := kind(r.Rest[0])
		r.Rest = r.Rest[1:]
		values := r
		r.Skip(effects[k].shape)
		switch {
		case r.Bad:
		case k == makeStream || k == useStream:
			number := values.Number()
			if seen[number] == nil {
				seen[number] = new(sighting)
			}
			if current = seen[number]; k == makeStream {
				current.name = string(values.Bytes())
			}
		case k == appendEntry:
			if id := ID(values.ID()); current.last.Less(id) {
				current.last = id
			}
			current.entries++
		}
	}
}
