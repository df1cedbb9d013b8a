package core

// An append may replace older entries of its subject, because of MaxPerSubject or a rollup. The index has the IDs
// and sizes of those, so replacing them reads no block.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
)

// Rollup says which older entries a new one replaces.
type Rollup uint8

const (
	// NoRollup replaces none.
	NoRollup Rollup = iota
	// RollupSubject replaces the entries on its subject. Those beyond the first few thousand go at the next Ticks.
	RollupSubject
	// RollupAll replaces all the stream's entries.
	RollupAll
)

// KeepForever is the TTL of an entry that Retention.MaxAge does not remove.
const KeepForever = -1

// Lifetime says what a new entry replaces, and how long it stays. Entries that go because of it are counted and
// marked as those that a Retention removes, and KeepUnacked protects them.
type Lifetime struct {
	Rollup Rollup
	// TTL, if above zero, removes the entry after that time, or earlier if the Retention does. If the stream has an
	// expiry marker and MaxPerSubject is not 1, a TTL below the marker's counts as that.
	TTL int64
	// NoMarker says that the entry leaves no marker when it expires. See SetExpiryMarker. Without a TTL, it is
	// forgotten unless the stream has a complete index by subject.
	NoMarker bool
}

func (l Lifetime) needsIndex() bool { return l.Rollup == RollupSubject || l.TTL != 0 }

func (s *stream) maxPerSubject() int64 {
	if s.retention == nil {
		return 0
	}
	return s.retention.MaxPerSubject
}

func (s *stream) keepsUnacked() bool { return s.retention != nil && s.retention.KeepUnacked }

// subjectIn returns the subject of an entry that is given as Append takes it.
func subjectIn(stream string, fields [][]byte) []byte {
	for i := 0; i < len(fields); i += 2 {
		if string(fields[i]) == SubjectField {
			return fields[i+1]
		}
	}
	return []byte(stream)
}

// admitSubject makes ready the index that an append needs, and returns an error if that has no room for the entry.
// s is nil for a stream that does not exist yet.
func (tx *Tx) admitSubject(name string, s *stream, fields [][]byte, life Lifetime) error {
	r := cmp.Or(tx.retentionOf(name, s), &keepAll)
	if !life.needsIndex() && r.MaxPerSubject == 0 && (s == nil || !s.bySubject.needed()) {
		return nil
	}
	switch {
	case s == nil || s.completeIndex() != nil:
	case life.needsIndex() || r.MaxPerSubject > 0 && (r.RefusePerSubject || r.RefuseWhenFull || r.KeepUnacked || s.entries.Len() <= partItems):
		if _, err := tx.requireIndex(s, true); err != nil {
			return err
		}
	default:
		tx.startIndex(s) // the append need not wait: its subject is trimmed once the index gets there
	}
	if !tx.e.overIndexLimit(0) {
		return nil
	}
	var entries int64
	if tx.shedIndexes(s); s != nil && s.bySubject == nil {
		return tx.indexFull(name, "cannot be indexed")
	} else if s != nil {
		entries = s.bySubject.Find(subjectIn(name, fields)).Len()
	}
	switch replaces := life.Rollup != NoRollup || entries >= orAll(r.MaxPerSubject); {
	case entries == 0 && life.Rollup != RollupAll && tx.e.overIndexLimit(0):
		return tx.indexFull(name, "takes no new subjects")
	case !replaces && tx.e.overIndexLimit(1):
		return tx.indexFull(name, "takes only entries that replace others")
	}
	return nil
}

// replacement is the entries that an append replaces on its subject.
type replacement struct {
	removal
	more bool // there are more, which are left to the index's timer
}

// planReplacement finds the entries that a new one replaces, oldest first. It leaves the rest of the removal unplanned.
func (tx *Tx) planReplacement(s *stream, fields [][]byte, rollup Rollup) (plan replacement, _ error) {
	x, limit := s.completeIndex(), s.maxPerSubject()
	if x == nil || limit == 0 && rollup == NoRollup {
		return plan, nil
	}
	subject := x.Find(subjectIn(s.name, fields))
	n := subject.Len()
	if rollup == NoRollup {
		if n -= limit - 1; n <= 0 {
			return plan, nil
		} else if s.retention.RefusePerSubject {
			return plan, s.subjectFull(subject.Name(), nil)
		}
	}
	plan.entries = x.appendOldest(tx.e.indexes.entries[:0], subject, min(n, partItems), block.End)
	tx.e.indexes.entries, plan.more = plan.entries, n > partItems
	if !s.keepsUnacked() {
		return plan, nil
	}
	free, needing := tx.unneededPrefix(s, plan.entries)
	switch err := tx.blocksErr(); {
	case err != nil || needing == nil:
		return plan, err
	case rollup != NoRollup:
		return plan, s.rollupRefused(needing)
	case free == 0:
		return plan, s.subjectFull(subject.Name(), needing)
	}
	plan.entries, plan.more = plan.entries[:free], true // the subject was over its limit already
	return plan, nil
}

// appendOldest appends a subject's first n entries, as far as they are below an ordinal.
func (x *subjectIndex) appendOldest(entries []block.Entry, subject *subjectindex.Subject, n int64, below uint64) []block.Entry {
	for ordinal := range subject.From(0) {
		if n--; n < 0 || ordinal >= below {
			break
		}
		entries = append(entries, x.entry(ordinal))
	}
	return entries
}

// unneededPrefix counts the entries before the first that a group needs, and returns that group or nil.
func (tx *Tx) unneededPrefix(s *stream, entries []block.Entry) (int, *group) {
	if len(entries) > 0 && s.needs().unscanned {
		tx.readByAll(s, entries[len(entries)-1].Ordinal+1) // scans the groups' filters
	}
	for i := range entries {
		if g := s.firstToNeed(&entries[i], nil); g != nil {
			return i, g
		}
	}
	return len(entries), nil
}

// subjectFull returns the refusal of an append at MaxPerSubject. needing may be nil.
func (s *stream) subjectFull(subject string, needing *group) error {
	text := fmt.Sprintf("subject %.200q of stream %.200q is at its max_per_subject of %d", subject, s.name, s.maxPerSubject())
	if needing != nil {
		text += fmt.Sprintf(", and group %.200q has not acknowledged its oldest entry", needing.name)
	}
	return refusal{ErrSubjectFull, text}
}

func (s *stream) rollupRefused(needing *group) error {
	return refusal{ErrFull, fmt.Sprintf("stream %.200q has keep_unacked, and group %.200q has not acknowledged an entry that the rollup would remove", s.name, needing.name)}
}

// planRoomBeside is planRoom for an append of that size which also replaces entries. It takes those that the
// returned drop covers out of the replacement.
func (tx *Tx) planRoomBeside(s *stream, size int64, replaced *replacement) (room drop, err error) {
	for taken := -1; s.retention != nil && taken != 0 && err == nil; {
		over := s.retention.excess(s.entries.Len()+1-int64(len(replaced.entries)), s.entries.Bytes()+size-totalSize(replaced.entries))
		if !over.any() {
			break
		}
		room, err = tx.planRoom(s, over)
		taken, _ = slices.BinarySearchFunc(replaced.entries, room.Last+1, func(e block.Entry, end uint64) int { return cmp.Compare(e.Ordinal, end) })
		replaced.entries = replaced.entries[taken:]
	}
	replaced.removal = tx.planRemoval(s, replaced.entries)
	return room, cmp.Or(err, tx.blocksErr())
}

func totalSize(entries []block.Entry) (bytes int64) {
	for i := range entries {
		bytes += entries[i].Size
	}
	return bytes
}

// planRollupAll plans the removal of all the stream's entries.
func (tx *Tx) planRollupAll(s *stream) (drop, error) {
	last, _ := s.entries.At(&tx.pager, s.entries.Last(), block.WithoutFields)
	if err := tx.blocksErr(); err != nil {
		return drop{}, err
	}
	d := tx.planDrop(s, block.Run{First: s.entries.First(), Last: last.Ordinal, LastID: last.ID, N: s.entries.Len(), Bytes: s.entries.Bytes()})
	if d.unacked == 0 || !s.keepsUnacked() {
		return d, tx.blocksErr()
	}
	needing := tx.groupNeeding(s, d.Run)
	if err := tx.blocksErr(); err != nil {
		return drop{}, err
	}
	return drop{}, s.rollupRefused(cmp.Or(needing, s.groups[0]))
}

// carryOutReplacement follows the append of the entry that replaces.
func (tx *Tx) carryOutReplacement(s *stream, plan *replacement, fields [][]byte, rollup Rollup) {
	tx.carryOutRemoval(s, &plan.removal)
	if x, newest := s.bySubject, s.entries.Next()-1; plan.more && rollup == RollupSubject {
		tx.in(s).doNamed(addRollup, string(subjectIn(s.name, fields)), newest)
	} else if plan.more {
		x.trimFrom = min(x.trimFrom, newest)
		tx.e.reschedule(x)
	}
}

// subjectBatch follows the subjects of entries that are to be appended together.
type subjectBatch map[string]*batchedSubject

type batchedSubject struct {
	entries int64
	from    uint64  // the old entries below this ordinal have been replaced
	sizes   []int64 // of the new entries that have not
}

// admitInBatch returns the error that the next append of a batch would meet because of its subject, and the entry
// that it would replace. That has no Size if there is none, and no Ordinal if it is of the batch.
func (tx *Tx) admitInBatch(s *stream, batch subjectBatch, fields [][]byte, size int64) (replaced block.Entry, _ error) {
	name, x := subjectIn(s.name, fields), s.completeIndex()
	var old *subjectindex.Subject
	if x != nil {
		old = x.Find(name)
	} else if s.bySubject != nil {
		return replaced, nil
	}
	b := batch[string(name)]
	if b == nil {
		b = &batchedSubject{entries: old.Len()}
		batch[string(name)] = b
	}
	if b.sizes, b.entries = append(b.sizes, size), b.entries+1; b.entries <= s.maxPerSubject() {
		return replaced, nil
	} else if s.retention.RefusePerSubject {
		return replaced, s.subjectFull(string(name), nil)
	}
	for ordinal := range old.From(b.from) {
		replaced, b.from = x.entry(ordinal), ordinal+1
		break
	}
	var needing *group
	if replaced.Ordinal != 0 {
		_, needing = tx.unneededPrefix(s, []block.Entry{replaced})
	} else if replaced.Size, b.sizes = b.sizes[0], b.sizes[1:]; s.wants(fields) {
		needing = s.groups[0]
	}
	if needing != nil && s.keepsUnacked() {
		return replaced, cmp.Or(tx.blocksErr(), s.subjectFull(string(name), needing))
	}
	return replaced, nil
}
