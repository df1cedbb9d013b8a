package core

// An operator's action may concern millions of entries. It works in parts, and lets other
// operations run between them. Each part leaves a valid state, so a crash may end the action
// after any part. An action with DryRun returns the same result and changes nothing.

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/core/internal/block"
)

// partItems is about how many entries one part handles. Tests lower it.
var partItems int64 = 4096

// inParts calls part until it reports no more work, and releases the lock after each call. part
// follows the rules of an operation in paged, and handles about limit entries. An isolated Tx
// keeps the lock throughout.
func (tx *Tx) inParts(part func(limit int64) (more bool, _ error)) error {
	isolated := tx.pager.Immediate
	for {
		more, err := paged(tx, func() (bool, error) { return part(partItems) })
		if !more || err != nil {
			return err
		}
		tx.pager.Immediate = isolated
		tx.endPart()
	}
}

// endPart drops the Pager's answers, and lets other operations run unless the Tx is isolated.
func (tx *Tx) endPart() {
	if tx.pager = (block.Pager{Immediate: tx.pager.Immediate}); !tx.pager.Immediate {
		tx.e.blocks.Unlocked(func() {})
	}
}

// again returns ErrNoStream unless s is still the stream with its name, after the lock was released.
func (tx *Tx) again(s *stream) error {
	if tx.find(s.name) != s {
		return ErrNoStream
	}
	return nil
}

// scanRange tests the entries [start, end) against a filter, which may be nil. If they are many, it
// tests some and returns block.ErrCold, so that paged releases the lock.
func (tx *Tx) scanRange(s *stream, sf *subjectFilter, start, end uint64) error {
	budget := searchBudget
	if tx.pager.Immediate {
		budget = math.MaxInt
	}
	if sf != nil && (tx.pager.Err() != nil || !tx.scanFilter(s, sf, &tx.pager, start, end, &budget)) {
		return cmp.Or(tx.pager.Err(), block.ErrCold)
	}
	return nil
}

// scanGroup is scanRange for all the entries after a group's cursor.
func (tx *Tx) scanGroup(g *group) error {
	if !g.unscanned() {
		return nil
	}
	return tx.scanRange(g.stream, g.filter, g.start(&tx.pager), block.End)
}
