package core

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
	"github.com/weirmq/weir/core/internal/wire"
)

// rollup is a RollupSubject that had too many entries to remove at once.
type rollup struct {
	below   uint64
	subject string
}

// indexWork is what an index's timer has to do. It is derived.
type indexWork struct {
	timer
	notBefore int64 // set after a block could not be read
	buildAt   int64 // set while there is no room to build

	trimFrom uint64 // the subjects of the entries from this ordinal on may exceed MaxPerSubject
	keptFrom uint64 // where to trim again at keptUntil, because of KeepUnacked; 0 if nowhere
	// keptUntil and rollupAt are when to try again what KeepUnacked has prevented.
	keptUntil, rollupAt int64

	expired      []uint64 // the ordinals of entries that are about to be removed
	expiredByAge bool     // rather than by their TTLs
	aging        bool     // a sweep has asked for the entries that exceed MaxAge to be removed
	agedTo       uint64   // the entries below this ordinal are exempt from MaxAge, or are in expired
}

// retentionChanged makes the timer look at all the entries again.
func (e *Engine) retentionChanged(x *subjectIndex) {
	x.trimFrom, x.rollupAt, x.agedTo, x.expired = 0, 0, 0, nil
	e.reschedule(x)
}

// The following methods each return when one kind of work is next due, or never.

func dueIf(due bool, at int64) int64 {
	if due {
		return at
	}
	return never
}

func (x *subjectIndex) nextBuildAt() int64 { return dueIf(x.next != block.End, x.buildAt) }

func (x *subjectIndex) nextRollupAt() int64 { return dueIf(len(x.rollups) > 0, x.rollupAt) }

func (x *subjectIndex) nextTrimAt() int64 {
	if x.stream.maxPerSubject() == 0 {
		return never
	}
	return min(dueIf(x.trimFrom != block.End, 0), dueIf(x.keptFrom != 0, x.keptUntil))
}

func (x *subjectIndex) nextExpiryAt() int64 {
	return min(dueIf(len(x.expired) > 0 || x.aging && x.next == block.End, 0), x.NextExpiry())
}

func (x *subjectIndex) workAt() int64 {
	if x.stream.importing {
		return never
	}
	at := min(x.nextBuildAt(), dueIf(x.Untidy(), 0))
	if !x.stream.sealed {
		at = min(at, x.nextRollupAt(), x.nextTrimAt(), x.nextExpiryAt())
	}
	return max(at, x.notBefore)
}

func (x *subjectIndex) fire(tx *Tx) error {
	const leavesPerFiring = 64
	x.Tidy(leavesPerFiring)
	err := tx.repeatBounded(func() (more bool, _ error) {
		if tx.find(x.stream.name); x.cancelled || x.stream.importing { // find removes the stream if it has expired
			return false, nil
		}
		return tx.workOnIndex(x)
	})
	if err != nil {
		x.notBefore = tx.now + sweepRetry
		err = fmt.Errorf("working on the index by subject of stream %.200q: %w", x.stream.name, err)
	}
	return err
}

// workOnIndex does the most urgent work. more says that the work was small, and more may follow in this firing.
// Trimming comes before building, so that an index needs no room for the entries that it is built to remove.
func (tx *Tx) workOnIndex(x *subjectIndex) (more bool, _ error) {
	switch {
	case x.stream.sealed:
		return false, tx.continueBuild(x)
	case len(x.expired) > 0:
		return true, tx.expireNext(x)
	case x.NextExpiry() <= tx.now:
		x.expired, x.expiredByAge = x.AppendExpired(nil, tx.now, x.retryAt(tx.now)), false
		return true, nil
	case x.nextRollupAt() <= tx.now:
		return false, tx.continueRollup(x)
	case x.nextTrimAt() <= tx.now:
		return false, tx.trimSubjects(x)
	case x.nextExpiryAt() <= tx.now:
		return false, tx.findAged(x)
	}
	return false, tx.continueBuild(x)
}

// continueBuild indexes the next block, if there is one and there is room.
func (tx *Tx) continueBuild(x *subjectIndex) error {
	if x.nextBuildAt() > tx.now {
		return nil
	}
	_, err := tx.indexBlock(x, x.needed())
	if !errors.Is(err, ErrFull) {
		return err
	}
	if x.buildAt = tx.now + retrySkipped; x.needed() && tx.e.opts.IndexHindered != nil {
		tx.e.opts.IndexHindered(x.stream.name, fmt.Errorf("its index is not complete yet: %w", err))
	}
	return nil
}

// retryAt returns when to look again at the entries that KeepUnacked protects. The more there can be, the later.
func (x *subjectIndex) retryAt(now int64) int64 {
	const entriesPerMs = 100
	return now + sweepEvery + x.Len()/entriesPerMs
}

// trimSubjects removes some of the entries that exceed MaxPerSubject.
func (tx *Tx) trimSubjects(x *subjectIndex) error {
	s, from, keptFrom := x.stream, x.trimFrom, x.keptFrom
	if from == block.End {
		from, keptFrom = keptFrom, 0
	}
	var entries []block.Entry
	seen, next, looks := map[*subjectindex.Subject]bool{}, uint64(block.End), partItems
	for e := range x.From(from) {
		if over := e.Subject.Len() - s.maxPerSubject(); over > 0 && !seen[e.Subject] {
			seen[e.Subject] = true
			start := len(entries)
			if entries = x.appendOldest(entries, e.Subject, min(over, maxItemsPerFiring), block.End); s.keepsUnacked() {
				free, needing := tx.unneededPrefix(s, entries[start:])
				if looks -= int64(len(entries)-start) / 4; needing != nil && keptFrom == 0 {
					keptFrom = entries[start+free].Ordinal
				} else if needing != nil {
					keptFrom = min(keptFrom, entries[start+free].Ordinal)
				}
				entries = entries[:start+free]
			}
		}
		if looks--; len(entries) >= maxItemsPerFiring || looks < 0 {
			if next = e.Ordinal; len(entries) < maxItemsPerFiring {
				next++
			}
			break
		}
	}
	plan := tx.planRemoval(s, entries)
	if err := tx.blocksErr(); err != nil {
		return err
	}
	tx.carryOutRemoval(s, &plan)
	x.trimFrom, x.keptFrom, x.keptUntil = next, keptFrom, x.retryAt(tx.now)
	return nil
}

// continueRollup removes some entries of the oldest unfinished rollup.
func (tx *Tx) continueRollup(x *subjectIndex) error {
	s, r := x.stream, x.rollups[0]
	entries := x.appendOldest(nil, x.Find([]byte(r.subject)), maxItemsPerFiring, r.below)
	if len(entries) == 0 {
		tx.in(s).do(endRollup)
		return nil
	}
	var needing *group
	if s.keepsUnacked() {
		var free int
		free, needing = tx.unneededPrefix(s, entries)
		entries = entries[:free]
	}
	plan := tx.planRemoval(s, entries)
	if err := tx.blocksErr(); err != nil {
		return err
	}
	if tx.carryOutRemoval(s, &plan); needing != nil {
		x.rollupAt = tx.now + sweepEvery
	}
	return nil
}

func (e *Engine) addRollup(r *wire.Reader) {
	if x := e.at.stream.bySubject; x != nil {
		x.rollups = append(x.rollups, rollup{r.Number(), string(r.Bytes())})
		e.reschedule(x)
	} else {
		r.Fail()
	}
}

func (e *Engine) endRollup(r *wire.Reader) {
	if x := e.at.stream.bySubject; x != nil && len(x.rollups) > 0 {
		x.rollups = x.rollups[1:]
	} else {
		r.Fail()
	}
}
