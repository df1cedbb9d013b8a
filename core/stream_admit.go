package core

import (
	"cmp"
	"fmt"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// maxHotBytes limits the entries that wait for a checkpoint, because offsets in a block file
// cannot exceed 4 GiB. The broker slows writers down long before this limit.
const maxHotBytes = 3 << 30

// admit returns an error if an entry of that size exceeds the stream's MaxBytes, the stream
// is sealed, or the disk has no room. s is nil for a stream that does not exist yet.
func (tx *Tx) admit(name string, s *stream, size int64) error {
	if err := s.checkUnsealed(); err != nil {
		return err
	} else if s == nil {
		if err := tx.checkNewStream(name); err != nil {
			return err
		}
	}
	if r := tx.retentionOf(name, s); r != nil && size > orAll(r.MaxBytes) {
		return refusal{ErrTooLarge, fmt.Sprintf("the entry takes %d bytes, and stream %.200q has a max_bytes of %d", size, name, r.MaxBytes)}
	}
	return tx.DiskRoom()
}

// DiskRoom returns ErrFull while no entry can be stored in any stream.
func (tx *Tx) DiskRoom() error {
	switch {
	case tx.e.refusing != "":
		return refusal{ErrFull, tx.e.refusing}
	case tx.e.blocks.Usage().Unplanned > maxHotBytes:
		return refusal{ErrFull, "3 GiB of entries are waiting for a checkpoint"}
	}
	return nil
}

// planAppend decides which entries an append removes. If the append's own trim keeps the
// stream within its retention limits, it returns that trim's plan. Otherwise it returns the
// entries that retention drops to make room. It updates trim to say what must still be trimmed
// after the append.
func (tx *Tx) planAppend(s *stream, trim *TrimOptions, id ID, size int64, runs []block.Run) (plan trimPlan, room drop, err error) {
	before := *trim
	before.MaxLen--
	entries, bytes := s.entries.Len()+1, s.entries.Bytes()+size
	plan = tx.planTrim(s, &before, runs)
	var trimmed block.Run
	for _, run := range plan.runs {
		trimmed.N, trimmed.Bytes = trimmed.N+run.N, trimmed.Bytes+run.Bytes
	}
	if r := s.retention; r != nil && r.excess(entries-trimmed.N, bytes-trimmed.Bytes).any() {
		room, err = tx.planRoom(s, r.excess(entries, bytes))
		if err == nil {
			err = tx.blocksErr()
		}
		return trimPlan{}, room, err
	}
	// Can the trim reach the new entry itself?
	reaches := trim.By == ByMaxLen && entries-trimmed.N > trim.MaxLen || trim.By == ByMinID && id.Less(trim.MinID)
	if !reaches || trimmed.N >= orAll(trim.Limit) || (trim.Refs == OnlyAcked || trim.keepUnacked) && s.anyNeeds(&block.Entry{ID: id.key()}) {
		trim.By = NoTrim
	} else if trim.Limit > 0 {
		trim.Limit -= trimmed.N
	}
	return plan, room, tx.blocksErr()
}

// CheckAppends returns the error that AppendAll would, and changes nothing.
func (tx *Tx) CheckAppends(stream string, entries [][][]byte) error {
	_, err := paged(tx, func() (drop, error) { return tx.admitAll(stream, entries, nil) })
	return err
}

// admitAll returns an error unless all the entries can be appended. It changes nothing. If they are those of a
// plan, the room that the plan makes counts.
func (tx *Tx) admitAll(name string, entries [][][]byte, plan []Planned) (_ drop, err error) {
	found := tx.find(name)
	s := found
	if s == nil {
		s = &stream{name: name, retention: tx.e.retention[name], entries: tx.e.blocks.NewList()}
	}
	last, count, bytes, batch := s.last, s.entries.Len(), s.entries.Bytes(), subjectBatch{}
	mostBytes, freed := bytes, excess{}
	for _, fields := range entries {
		last, err = new(AppendOptions).nextID(last, tx.now)
		if err != nil {
			return drop{}, err
		}
		size := int64(block.EntrySize(last.key(), wire.FieldsSize(fields)))
		if err := cmp.Or(tx.e.CheckEntry(fields), tx.admit(name, found, size)); err != nil {
			return drop{}, err
		} else if err := tx.admitSubject(name, found, fields, Lifetime{}); err != nil {
			return drop{}, err
		}
		var replaced block.Entry
		if s.maxPerSubject() > 0 {
			if replaced, err = tx.admitInBatch(s, batch, fields, size); err != nil {
				return drop{}, err
			} else if err = tx.pager.Err(); err != nil {
				return drop{}, err
			}
		}
		if bytes += size - replaced.Size; replaced.Size == 0 {
			count++
		} else if s.keepsUnacked() {
			freed = excess{freed.entries + 1, freed.bytes + replaced.Size}
		}
		mostBytes = max(mostBytes, bytes)
	}
	if r := s.retention; r != nil && r.excess(count, mostBytes).any() {
		// The replaced entries may be among the oldest, and then the limit reaches further.
		_, err = tx.planRoom(s, r.excess(count+freed.entries, mostBytes+freed.bytes))
		if err != nil && plan != nil {
			err = tx.forecastRoom(s, plan)
		}
	}
	return drop{}, cmp.Or(err, tx.blocksErr())
}
