package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// Entry is one item of a stream. The bytes that it hands out must not be changed.
type Entry struct {
	ID ID
	// Ordinal counts up from 1 within the stream and is never reused. It is 0
	// where a pending entry is no longer in the stream, and above 2^63 for one that
	// was redriven.
	Ordinal uint64

	fields []byte
}

func entryOf(e block.Entry) Entry { return Entry{ID(e.ID), e.Ordinal, e.Fields} }

// Len returns the number of fields.
func (e Entry) Len() int {
	r := wire.Reader{Rest: e.fields}
	return int(r.Number())
}

// Size returns about how many bytes the fields take.
func (e Entry) Size() int { return len(e.fields) }

// Memory returns the memory that the entry keeps alive. It is for accounting, and its format is not specified.
func (e Entry) Memory() []byte { return e.fields }

// Fields yields each name and value in order. Names may repeat.
func (e Entry) Fields() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		r := wire.Reader{Rest: e.fields}
		for r.Number(); len(r.Rest) > 0; {
			if !yield(r.Bytes(), r.Bytes()) {
				return
			}
		}
	}
}

// flat returns the fields as Append takes them.
func (e Entry) flat() [][]byte {
	flat := make([][]byte, 0, 2*e.Len())
	for name, value := range e.Fields() {
		flat = append(flat, name, value)
	}
	return flat
}

// Field returns the value of the first field with that name.
func (e Entry) Field(name string) ([]byte, bool) { return wire.Field(e.fields, name) }

// Entries is a run of entries as they were when it was read. It refers to the
// stream's blocks and copies none, so it is small however many entries it has.
// The zero value is empty.
type Entries struct{ selection block.Selection }

// Len returns the number of entries.
func (e Entries) Len() int { return int(e.selection.Len) }

// Size returns about how many bytes the entries take.
func (e Entries) Size() int { return int(e.selection.Bytes) }

// InMemory reports whether All would read no disk now.
func (e Entries) InMemory() bool { return e.selection.InMemory() }

// Memory calls add with the memory that the entries keep alive. Entries that are only on disk have none.
func (e Entries) Memory(add func([]byte)) { e.selection.Memory(add) }

// All yields the entries. It may read the disk, so iterate after the Tx has ended. Iterate
// only once: the files that hold the entries are kept only until then. If an error occurs, it
// is yielded last.
func (e Entries) All() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := e.selection.Each(func(b block.Entry) bool { return yield(entryOf(b), nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}
