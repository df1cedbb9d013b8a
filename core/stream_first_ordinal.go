package core

import (
	"fmt"

	"github.com/weirmq/weir/core/internal/wire"
)

// MaxFirstOrdinal is the highest ordinal at which a stream may start. Clients that keep ordinals in a float64 can
// still count 2^52 entries from there.
const MaxFirstOrdinal = 1 << 52

// SetFirstOrdinal chooses the ordinal of a stream's first entry. The stream must never have had an entry, and must
// have no group.
func (tx *Tx) SetFirstOrdinal(stream string, first uint64) error {
	switch s := tx.find(stream); {
	case s == nil:
		return ErrNoStream
	case !s.mayStartAt(first):
		return refusal{ErrInvalid, fmt.Sprintf("only a new stream can be given its first ordinal, from 1 to %d", uint64(MaxFirstOrdinal))}
	default:
		tx.in(s).do(setFirstOrdinal, first)
		return nil
	}
}

func (s *stream) mayStartAt(first uint64) bool {
	return s.entries.Next() == 1 && len(s.groups) == 0 && first >= 1 && first <= MaxFirstOrdinal
}

func (e *Engine) setFirstOrdinal(r *wire.Reader) {
	if s, first := e.at.stream, r.Number(); s.mayStartAt(first) {
		s.entries.RestoreTotals(first-1, 0)
	} else {
		r.Fail()
	}
}
