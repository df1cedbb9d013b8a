package core

import "github.com/weirmq/weir/core/internal/block"

// Gaps returns, in order, up to limit of the ordinals above a stream's first entry whose entries have been removed.
// It reads no blocks.
func (tx *Tx) Gaps(stream string, limit int) (gaps []uint64, _ error) {
	s := tx.find(stream)
	if s == nil {
		return nil, ErrNoStream
	}
	next := s.entries.First()
	addUpTo := func(end uint64, has func(uint64) bool) {
		for ; next < end && len(gaps) < limit; next++ {
			if has == nil || !has(next) {
				gaps = append(gaps, next)
			}
		}
	}
	for segment := range s.entries.Segments(next, block.End) {
		if addUpTo(segment.From, nil); len(gaps) == limit {
			break
		} else if segment.Live == int64(segment.To-segment.From) {
			next = segment.To
		}
		addUpTo(segment.To, segment.Has)
	}
	addUpTo(s.entries.Next(), nil)
	return gaps, nil
}
