package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// hiddenField is the one field of a hidden stream's entries.
const hiddenField = "data"

// Hidden is a stream in which an adapter keeps values that are too many or too large for
// SetState. The values are stored on disk like entries. Hidden streams have their own
// namespace, so no other operation shows, changes or counts them. A Hidden is valid only as
// long as its Tx.
type Hidden struct {
	tx   *Tx
	name string
}

// Slot is the place of a value in a hidden stream.
type Slot struct {
	// Ordinal counts up from 1 until the stream is dropped.
	Ordinal uint64
	// Size is what the value adds to the stream's bytes.
	Size int64
}

// Value is what a hidden stream has in a Slot. Its bytes must not be changed.
type Value struct {
	Slot
	Bytes []byte
}

// HiddenInfo describes a hidden stream.
type HiddenInfo struct {
	Len, Bytes int64
	// First is the ordinal of the oldest value, or equals Next if there is none. Next is the
	// ordinal that the next value will get.
	First, Next uint64
}

// Hidden returns the hidden stream with that name. One that does not exist acts as empty. A
// name should start with the adapter's type and name.
func (tx *Tx) Hidden(name string) Hidden { return Hidden{tx, name} }

func (h Hidden) find() *stream {
	s := h.tx.e.hidden[h.name]
	if s == nil {
		h.tx.dependOn(h.tx.e.states.changed)
	} else {
		h.tx.dependOn(s.changed)
	}
	return s
}

// Info describes the stream.
func (h Hidden) Info() HiddenInfo {
	s := h.find()
	if s == nil {
		return HiddenInfo{First: 1, Next: 1}
	}
	return HiddenInfo{s.entries.Len(), s.entries.Bytes(), s.entries.First(), s.entries.Next()}
}

// Append adds a value. It returns ErrFull when an entry would be refused for want of disk.
func (h Hidden) Append(value []byte) (Slot, error) {
	if err := cmp.Or(h.tx.Room(), h.tx.DiskRoom()); err != nil {
		return Slot{}, err
	}
	return h.AppendAccepted(value), nil
}

// AppendAccepted is Append for a value that can no longer be refused, so it may use the disk's
// reserve. The caller must have checked Room.
func (h Hidden) AppendAccepted(value []byte) Slot {
	tx, s := h.tx, h.find()
	if s == nil {
		s = tx.newHidden(h.name)
	}
	ordinal, before := s.entries.Next(), s.entries.Bytes()
	tx.emit(wire.AppendFields(tx.in(s).start(appendEntry, 0, ordinal), [][]byte{[]byte(hiddenField), value}))
	if tx.e.opts.HiddenAppended != nil {
		tx.e.opts.HiddenAppended()
	}
	return Slot{ordinal, s.entries.Bytes() - before}
}

// Seek returns the first ordinal at or after from that has a value. If there is none, it
// returns the ordinal that the next value will get. It does not read the disk.
func (h Hidden) Seek(from uint64) uint64 {
	s := h.find()
	if s == nil {
		return 1
	} else if s.entries.Has(from) {
		return from
	}
	selection := s.entries.Select(from, block.End, 1, 1, false)
	for ordinal := range selection.Ordinals() {
		return ordinal
	}
	return s.entries.Next()
}

// Count returns the number of values with ordinals in [from, to). It does not read the disk.
func (h Hidden) Count(from, to uint64) int64 {
	if s := h.find(); s != nil {
		return s.entries.Count(from, to)
	}
	return 0
}

func (tx *Tx) newHidden(name string) *stream {
	tx.doNamed(makeHidden, name, tx.e.lastNumber+1)
	return tx.e.at.stream
}

// Read returns the values from an ordinal on: at most count, and about that many bytes.
func (h Hidden) Read(from uint64, count, bytes int64) ([]Value, error) {
	return paged(h.tx, func() (values []Value, _ error) {
		s := h.find()
		if s == nil {
			return nil, nil
		}
		selection := s.entries.Select(from, block.End, count, bytes, false)
		for ordinal := range selection.Ordinals() {
			entry, _ := s.entries.At(&h.tx.pager, ordinal, block.WithFields)
			value, _ := entryOf(entry).Field(hiddenField)
			values = append(values, Value{Slot{ordinal, entry.Size}, value})
		}
		if err := h.tx.blocksErr(); err != nil {
			return nil, err
		}
		return values, nil
	})
}

// Remove removes a value, if it is there. The Slot must be as Append or Read gave it.
func (h Hidden) Remove(slot Slot) {
	if s := h.find(); s != nil {
		h.tx.removeSlot(s, slot)
	}
}

func (tx *Tx) removeSlot(s *stream, slot Slot) {
	if s.entries.Has(slot.Ordinal) {
		tx.removeRun(s, block.Run{First: slot.Ordinal, Last: slot.Ordinal, LastID: sorted.Key{Seq: slot.Ordinal}, N: 1, Bytes: slot.Size})
	}
}

// Drop removes the stream.
func (h Hidden) Drop() {
	if s := h.find(); s != nil {
		h.tx.in(s).do(dropStream)
	}
}
