package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
)

// PurgeSubject deletes the entries whose subjects match a filter, or all if that is empty, as Delete does with
// DeleteRefs. It leaves the newest keep of them, those from the ordinal below on unless that is 0, and those that
// are added meanwhile. It returns how many it deleted. It acts as IndexSubjects does, and scans while there is no index.
func (tx *Tx) PurgeSubject(stream, filter string, below uint64, keep int64) (purged int64, _ error) {
	s, filters, err := tx.findFiltered(stream, filter)
	if err = cmp.Or(err, s.checkUnsealed()); err != nil {
		return 0, err
	}
	tx.wantIndex(s)
	sf, end := newSubjectFilter(stream, filters), s.entries.Next()
	left, err := paged(tx, func() (int64, error) {
		if err := tx.again(s); err != nil {
			return 0, err
		} else if err := tx.scanRange(s, sf, s.entries.First(), end); err != nil {
			return 0, err
		}
		sf.matches.Remove(end, block.End)
		s.dropRemoved(&sf.matches)
		return min(sf.matches.Len()-max(keep, 0), sf.matches.Count(0, cmp.Or(below, end)-1)), nil
	})
	if err != nil || left <= 0 {
		return 0, err
	}
	err = tx.inParts(func(limit int64) (more bool, _ error) {
		if err := cmp.Or(tx.again(s), s.checkUnsealed()); err != nil {
			return false, err
		}
		var entries []block.Entry
		var taken int64
		var last uint64
		for last = range sf.matches.All() {
			if entry, ok := tx.describeEntry(s, last); ok {
				entries = append(entries, entry)
			}
			if taken++; taken >= min(left, limit/2) {
				break
			}
		}
		plan := tx.planRemoval(s, entries)
		if err := tx.blocksErr(); err != nil {
			return false, err
		}
		tx.countUnread(s, int64(len(entries)), plan.missed)
		for i := range entries {
			tx.deleteOne(s, ID(entries[i].ID), &entries[i], DeleteRefs)
		}
		sf.matches.Remove(0, last)
		purged, left = purged+int64(len(entries)), left-taken
		return left > 0, nil
	})
	return purged, err
}

// describeEntry returns an entry without its fields. With an index, it reads no block.
func (tx *Tx) describeEntry(s *stream, ordinal uint64) (block.Entry, bool) {
	if x := s.completeIndex(); x != nil {
		entry := x.entry(ordinal)
		return entry, entry.Ordinal != 0
	}
	return s.entries.At(&tx.pager, ordinal, block.WithoutFields)
}

// measureBySubject returns what a stream's index would remove under r, beyond what measureRetention counts.
func (tx *Tx) measureBySubject(s *stream, r Retention) (result Removal, _ error) {
	old := s.effectiveRetention()
	trims := orAll(r.MaxPerSubject) < min(orAll(old.MaxPerSubject), s.entries.Len())
	if !trims && (!s.agesByIndex() || orAll(r.MaxAge) >= orAll(old.MaxAge)) {
		return result, nil
	}
	var from uint64
	err := tx.inParts(func(limit int64) (more bool, _ error) {
		x, err := tx.indexAgain(s)
		if err != nil {
			return false, err
		}
		start, aged := from, tx.agedEnd(s, r.MaxAge)
		if start == 0 {
			start = tx.overLimits(s, &r, block.End).Last + 1
		}
		if err := tx.blocksErr(); err != nil {
			return false, err
		}
		for e := range x.From(start) {
			if from, limit = e.Ordinal, limit-1; limit < 0 {
				return true, nil
			}
			old := e.Ordinal < aged && e.Flags&subjectindex.Ageless == 0
			if !old && e.Ordinal >= e.Subject.Newest(orAll(r.MaxPerSubject)) {
				continue
			}
			switch needed := s.anyNeeds(&block.Entry{ID: e.ID, Ordinal: e.Ordinal}); {
			case needed && !r.KeepUnacked:
				result.Entries, result.Unacked = result.Entries+1, result.Unacked+1
			case !needed && (!r.DropAcked || len(s.groups) == 0):
				result.Entries++
			}
		}
		return false, nil
	})
	return result, err
}
