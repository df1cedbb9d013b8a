package core

import (
	"errors"
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// entryOverhead is about the most bytes that an append logs beyond its fields, with a trim.
const entryOverhead = 40

// MaxFields limits the fields of an entry. MaxEntrySize alone would not, because empty names
// and values count as 0 bytes.
const MaxFields = 500_000

// IDChoice says who picks a new entry's ID.
type IDChoice uint8

const (
	// GenerateID takes the time, or the ID after the stream's last if that is higher.
	GenerateID IDChoice = iota
	// GenerateSeq takes the given Ms and the next free sequence number.
	GenerateSeq
	// GivenID takes the given ID.
	GivenID
)

// AppendOptions varies Append. The zero value generates an ID and makes the
// stream if need be.
type AppendOptions struct {
	Choice IDChoice
	ID     ID
	// MustExist refuses with ErrNoStream rather than make the stream.
	MustExist bool
	// Trim is carried out after the entry is added. If the stream's Retention has KeepUnacked,
	// the trim stops at the first entry that a group has not read or not acknowledged.
	Trim TrimOptions
	// Producer, if not empty, makes the append idempotent. While the stream remembers this
	// producer's Key, Append stores nothing and returns the ID of the earlier entry. If Key is
	// empty, the fields serve as the key.
	Producer, Key []byte
	// DropUnwanted removes the entry at once if no group would receive it. Such an entry does
	// not push others out under the stream's Retention.
	DropUnwanted bool
	Lifetime

	admitted bool // admitAll has found room for it in the index by subject
	marker   bool // it is an expiry marker, which RefuseWhenFull lets pass
}

// Append adds an entry whose fields are given as name, value, name, value.
func (tx *Tx) Append(stream string, fields [][]byte, opts AppendOptions) (ID, error) {
	if err := tx.e.CheckEntry(fields); err != nil {
		return ID{}, err
	}
	return paged(tx, func() (ID, error) { return tx.append(stream, fields, &opts) })
}

// CheckEntry returns an error if no stream would take these fields, because of their number or size.
func (e *Engine) CheckEntry(fields [][]byte) error {
	if len(fields) == 0 || len(fields)%2 != 0 {
		return refusal{ErrInvalid, "an entry needs at least one field, and a value for each"}
	}
	if len(fields)/2 > MaxFields {
		return refusal{ErrTooLarge, fmt.Sprintf("the entry has %d fields, and may have %d", len(fields)/2, MaxFields)}
	}
	size := 0
	for _, b := range fields {
		size += len(b)
	}
	if limit := e.opts.MaxEntrySize; limit > 0 && size > limit {
		return refusal{ErrTooLarge, fmt.Sprintf("the entry has %d bytes, and max_entry_size is %d", size, limit)}
	}
	return nil
}

func (tx *Tx) append(name string, fields [][]byte, opts *AppendOptions) (ID, error) {
	s := tx.find(name)
	var last ID
	if s != nil {
		last = s.last
	} else if opts.MustExist {
		return ID{}, tx.noStream(name)
	} else if err := tx.checkNewStream(name); err != nil {
		return ID{}, err
	}
	var record idempotencyRecord
	if len(opts.Producer) > 0 {
		record = recordOf(opts.Producer, opts.Key, fields)
		if id, seen, err := tx.findDuplicate(s, record); seen || err != nil {
			return id, err
		}
	}
	id, err := opts.nextID(last, tx.now)
	if err != nil {
		return ID{}, err
	}
	size := int64(block.EntrySize(id.key(), wire.FieldsSize(fields)))
	if err := tx.admit(name, s, size); err != nil {
		return ID{}, err
	}
	if s != nil && s.retention == nil && s.bySubject == nil && opts.Trim.By == NoTrim && !opts.DropUnwanted && opts.Lifetime == (Lifetime{}) {
		tx.addEntry(s, id, fields, &record)
		return id, nil
	} else if !opts.admitted {
		if err := tx.admitSubject(name, s, fields, opts.Lifetime); err != nil {
			return ID{}, err
		}
	}
	return tx.addAndRemove(name, s, id, fields, size, &record, opts)
}

// addEntry emits the effects of an append that has been admitted.
func (tx *Tx) addEntry(s *stream, id ID, fields [][]byte, record *idempotencyRecord) {
	tx.noteArrival(s, id)
	tx.emit(wire.AppendFields(tx.in(s).start(appendEntry, id.Ms, id.Seq), fields)) // Engine.appendEntry applies it at once
	tx.e.totals.Appended++
	if len(record.producer) > 0 {
		tx.emitRecord(tx.start(addRecord), *record)
	}
	if tx.e.opts.Appended != nil {
		tx.e.opts.Appended(s.name, entryOf(s.entries.Newest()))
	}
}

// addAndRemove is addEntry for an append that may remove entries, or has to make its stream.
func (tx *Tx) addAndRemove(name string, s *stream, id ID, fields [][]byte, size int64, record *idempotencyRecord, opts *AppendOptions) (_ ID, err error) {
	var retentionDrop drop
	var trimBefore trimPlan
	unwanted := opts.DropUnwanted && (s == nil || !s.wants(fields))
	trimAfter := opts.Trim // what is left to trim once the entry is there
	var replaced replacement
	if s != nil && s.bySubject != nil && opts.Rollup != RollupAll && (!unwanted || opts.Rollup == RollupSubject) {
		replaced, err = tx.planReplacement(s, fields, opts.Rollup)
	}
	switch trimAfter.keepUnacked = s != nil && s.keepsUnacked(); {
	case err != nil:
	case s == nil:
		if s = tx.newStream(name); opts.needsIndex() || s.maxPerSubject() > 0 {
			tx.startIndex(s)
		}
	case opts.Rollup == RollupAll:
		retentionDrop, err = tx.planRollupAll(s)
	case opts.marker && s.effectiveRetention().RefuseWhenFull:
		replaced.removal = tx.planRemoval(s, replaced.entries)
		err = tx.blocksErr()
	case len(replaced.entries) > 0:
		retentionDrop, err = tx.planRoomBeside(s, size, &replaced)
	case opts.Trim.By != NoTrim || s.retention != nil && !unwanted:
		trimBefore, retentionDrop, err = tx.planAppend(s, &trimAfter, id, size, make([]block.Run, 0, 1))
	}
	if err != nil {
		return ID{}, err
	}

	if tx.addEntry(s, id, fields, record); s.bySubject != nil {
		tx.setLifetime(s, opts.Lifetime)
		tx.carryOutReplacement(s, &replaced, fields, opts.Rollup)
		tx.shedIndexes(nil)
	}
	if retentionDrop.N > 0 {
		tx.carryOutDrop(s, retentionDrop)
	}
	if s.retention != nil && s.retention.MaxAge > 0 {
		tx.e.planSweep(s, later(uint64(tx.now), s.retention.MaxAge))
	}
	if trimBefore.runs != nil {
		tx.carryOutTrim(s, &opts.Trim, trimBefore)
	}
	if unwanted {
		tx.deleteOne(s, id, &block.Entry{Ordinal: s.entries.Next() - 1, Size: size}, KeepRefs)
	}
	if trimAfter.By != NoTrim {
		if _, err := tx.trim(s, &trimAfter); err != nil {
			tx.pager.EndOperation() // the entry is stored; a later trim reports the block
		}
	}
	return id, nil
}

// AppendAll adds entries with generated IDs, all of them or none.
func (tx *Tx) AppendAll(stream string, entries [][][]byte) ([]ID, error) {
	if err := tx.CheckAppends(stream, entries); err != nil {
		return nil, err
	}
	tx.Isolate()
	size := 0
	for _, fields := range entries {
		size += wire.FieldsSize(fields) + entryOverhead
	}
	tx.Reserve(size)
	ids := make([]ID, len(entries))
	for i, fields := range entries {
		var err error
		ids[i], err = tx.append(stream, fields, &AppendOptions{admitted: true})
		if err != nil {
			tx.pager.EndOperation()
			return ids[:i], err // only a block that has become unreadable leads here
		}
	}
	return ids, nil
}

func (opts *AppendOptions) nextID(last ID, now int64) (ID, error) {
	following, ok := last.Next()
	if !ok {
		return ID{}, ErrIDsExhausted
	}
	id := opts.ID
	switch opts.Choice {
	case GenerateID:
		id = ID{Ms: uint64(now)}
		if id.Less(following) {
			id = following
		}
	case GenerateSeq:
		id.Seq = 0
		if id.Ms == last.Ms && last.Seq < math.MaxUint64 {
			id = following
		}
	}
	if id.Less(following) {
		return ID{}, ErrIDTooSmall
	}
	return id, nil
}

// largestEntry has room for the largest MQTT packet and its topic as a subject.
const largestEntry = 257 << 20

// AppendLarge is Append with default options, for a message that cannot be refused because
// another broker has already accepted it. It ignores MaxEntrySize and accepts up to 257 MiB.
func (tx *Tx) AppendLarge(stream string, fields [][]byte) (ID, error) {
	err := tx.e.CheckEntry(fields)
	if errors.Is(err, ErrTooLarge) && len(fields)/2 <= MaxFields && wire.FieldsSize(fields) <= largestEntry {
		err = nil
	}
	if err != nil {
		return ID{}, err
	}
	return paged(tx, func() (ID, error) { return tx.append(stream, fields, &AppendOptions{}) })
}
