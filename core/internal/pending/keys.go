package pending

import (
	"github.com/weirmq/weir/core/internal/keyqueue"
	"github.com/weirmq/weir/core/internal/sorted"
)

// keys indexes the records that have a key. Among records with the same key, one is at the
// front and the others are Behind.
type keys struct {
	keyed  int
	fronts map[uint64]struct{}
	behind map[uint64]*sorted.Map[struct{}]
}

// Busy reports whether a pending entry has that key.
func (l *List) Busy(key uint64) bool {
	_, busy := l.fronts[key]
	return busy
}

// Unkeyed returns the number of records whose key is not known.
func (l *List) Unkeyed() int { return l.Len() - l.keyed }

// SetKey gives a key to an entry, if that is pending and has none.
func (l *List) SetKey(id sorted.Key, key uint64) {
	l.edit(id, func(r *Record) {
		if r.Key == 0 {
			r.Key, r.Behind = key, l.Busy(key)
			l.joinKey(id, r)
		}
	})
}

// ClearKeys forgets every record's key.
func (l *List) ClearKeys() {
	if l.keyed > 0 {
		l.records.EditAll(func(id sorted.Key, r *Record) bool {
			if r.Key == 0 {
				return false
			} else if r.Behind && (r.State == Due || r.State == Offered) { // no index of other states depends on Behind
				l.unindex(id, r)
				defer l.index(id, r)
			}
			r.Key, r.Behind = 0, false
			return true
		})
	}
	l.keys = keys{}
}

func (l *List) joinKey(id sorted.Key, r *Record) {
	if r.Key == 0 {
		return
	}
	if l.keyed++; l.fronts == nil {
		l.fronts, l.behind = map[uint64]struct{}{}, map[uint64]*sorted.Map[struct{}]{}
	}
	if r.Behind {
		if l.behind[r.Key] == nil {
			l.behind[r.Key] = new(sorted.Map[struct{}])
		}
		l.behind[r.Key].Put(id, struct{}{})
	} else if r.Key != keyqueue.NoKey {
		l.fronts[r.Key] = struct{}{}
	}
}

// leaveKey removes a deleted record from the key index. If the record was at the front, the
// lowest ID behind it takes its place.
func (l *List) leaveKey(id sorted.Key, r *Record) {
	if r.Key == 0 {
		return
	}
	l.keyed--
	queue := l.behind[r.Key]
	if queue == nil {
		delete(l.fronts, r.Key)
		return
	}
	if !r.Behind {
		id, _ = queue.Next(sorted.Key{})
		l.edit(id, func(r *Record) { r.Behind = false })
	}
	if queue.Delete(id); queue.Len() == 0 {
		delete(l.behind, r.Key)
	}
}
