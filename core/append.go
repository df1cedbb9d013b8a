package core

import (
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/wire"
)

// maxFields bounds an entry of empty names and values, which has no size.
const maxFields = 500_000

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
	// Trim is carried out after the entry is added.
	Trim TrimOptions
	// Producer, if not empty, makes the append idempotent: while the stream
	// remembers this producer's Key, Append returns the ID that it made then and
	// stores nothing. Without a Key, the fields serve as one.
	Producer, Key []byte
}

// Append adds an entry whose fields are given as name, value, name, value.
func (tx *Tx) Append(stream string, fields [][]byte, opts AppendOptions) (ID, error) {
	if err := tx.e.checkEntry(fields); err != nil {
		return ID{}, err
	}
	return paged(tx, func() (ID, error) { return tx.append(stream, fields, &opts) })
}

func (e *Engine) checkEntry(fields [][]byte) error {
	if len(fields) == 0 || len(fields)%2 != 0 {
		return refusal{ErrInvalid, "an entry needs at least one field, and a value for each"}
	}
	if len(fields)/2 > maxFields {
		return refusal{ErrTooLarge, fmt.Sprintf("the entry has %d fields, and may have %d", len(fields)/2, maxFields)}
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
		return ID{}, ErrNoStream
	} else if err := checkName("stream", len(name)); err != nil {
		return ID{}, err
	}
	var once record
	if len(opts.Producer) > 0 {
		once = recordOf(opts, fields)
		if id, seen, err := tx.recall(s, once); seen || err != nil {
			return id, err
		}
	}
	id, err := opts.nextID(last, tx.now)
	if err != nil {
		return ID{}, err
	}
	if s == nil {
		s = tx.newStream(name)
	} else if opts.Trim.By != NoTrim {
		// Name the blocks that the trim will need while starting over is possible.
		early := opts.Trim
		early.MaxLen = max(early.MaxLen-1, 0)
		s.planTrim(&tx.pager, &early, func(trimRun) {})
		if err := tx.pager.Err(); err != nil {
			return ID{}, err
		}
	}

	tx.emit(wire.AppendFields(tx.in(s).start(appendEntry, id.Ms, id.Seq), fields))
	if len(once.producer) > 0 {
		tx.remember(once)
	}
	if tx.e.opts.Appended != nil {
		tx.e.opts.Appended(s.name, entryOf(s.entries.Newest()))
	}
	if opts.Trim.By != NoTrim {
		_, err = tx.trim(s, &opts.Trim)
	}
	return id, err
}

func (opts *AppendOptions) nextID(last ID, now int64) (ID, error) {
	following, ok := last.Next()
	if !ok {
		return ID{}, ErrIDsExhausted
	}
	id := opts.ID
	switch opts.Choice {
	case GenerateID:
		if id = (ID{Ms: uint64(now)}); id.Less(following) {
			id = following
		}
	case GenerateSeq:
		if id.Seq = 0; id.Ms == last.Ms && last.Seq < math.MaxUint64 {
			id = following
		}
	}
	if id.Less(following) {
		return ID{}, ErrIDTooSmall
	}
	return id, nil
}

// LastIDOptions varies SetLastID.
type LastIDOptions struct {
	// EntriesAdded, if not nil, replaces the count of entries ever added.
	EntriesAdded *int64
	// MaxDeletedID, if not zero, replaces the greatest deleted ID.
	MaxDeletedID ID
}

// SetLastID sets the ID that new entries must exceed. It may move back, but not
// below a live or deleted entry's.
func (tx *Tx) SetLastID(stream string, id ID, opts LastIDOptions) error {
	_, err := paged(tx, func() (none struct{}, _ error) {
		s := tx.find(stream)
		if s == nil {
			return none, ErrNoStream
		}
		top, _ := s.entries.At(&tx.pager, s.entries.Last())
		if err := tx.pager.Err(); err != nil {
			return none, err
		}
		added, deleted := s.added, s.maxDeleted
		if opts.EntriesAdded != nil {
			added = *opts.EntriesAdded
		}
		if opts.MaxDeletedID != (ID{}) {
			deleted = opts.MaxDeletedID
		}
		switch {
		case id.Less(s.maxDeleted) || id.Less(deleted):
			return none, ErrIDBelowDeleted
		case id.Less(ID(top.ID)):
			return none, ErrIDTooSmall
		case opts.EntriesAdded != nil && added < s.entries.Len():
			return none, ErrCountTooSmall
		}
		tx.in(s).do(setLastID, id.Ms, id.Seq, uint64(added), deleted.Ms, deleted.Seq, top.ID.Ms, top.ID.Seq)
		return none, nil
	})
	return err
}
