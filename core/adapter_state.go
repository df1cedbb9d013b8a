package core

import (
	"fmt"
	"iter"
	"strings"

	"github.com/weirmq/weir/core/internal/wire"
)

const (
	// maxStateBytes bounds all adapters' state together. Each item counts as its
	// key, its value and stateOverhead.
	maxStateBytes = 256 << 20
	stateOverhead = 64
)

// states is what adapters have stored. It lives in memory, and is logged.
type states struct {
	values  map[string]string
	unsaved map[string]struct{} // keys changed since the last checkpoint
	bytes   int
	changed uint64 // the last batch that changed any, or dropped a hidden stream
}

func (s *states) cost(key string) int {
	if value, ok := s.values[key]; ok {
		return len(key) + len(value) + stateOverhead
	}
	return 0
}

// State returns what SetState stored under a key.
func (tx *Tx) State(key string) (string, bool) {
	tx.dependOn(tx.e.states.changed)
	value, ok := tx.e.states.values[key]
	return value, ok
}

// SetState stores a small value for an adapter. The value is as durable as an entry, and
// clients cannot see it. Keys should start with the adapter's type and name. SetState returns
// ErrFull if all values together would exceed 256 MiB.
func (tx *Tx) SetState(key, value string) error {
	if old, ok := tx.State(key); ok && old == value {
		return nil
	}
	if s := &tx.e.states; s.bytes-s.cost(key)+len(key)+len(value)+stateOverhead > maxStateBytes {
		return refusal{ErrFull, fmt.Sprintf("adapters' state has reached its limit of %d MiB", maxStateBytes>>20)}
	}
	tx.emit(wire.AppendBytes(wire.AppendBytes(tx.start(setState), key), value))
	tx.dependOn(tx.e.open)
	return nil
}

// StateRoom returns how many bytes SetState may yet add. A key and its value take 64
// more than their length.
func (tx *Tx) StateRoom() int { return maxStateBytes - tx.e.states.bytes }

// States yields, in no order, what SetState stored under the keys with a prefix. It
// looks at every key. The loop must not change any.
func (tx *Tx) States(prefix string) iter.Seq2[string, string] {
	tx.dependOn(tx.e.states.changed)
	return func(yield func(key, value string) bool) {
		for key, value := range tx.e.states.values {
			if strings.HasPrefix(key, prefix) && !yield(key, value) {
				return
			}
		}
	}
}

// DeleteState removes what SetState stored under a key.
func (tx *Tx) DeleteState(key string) {
	if _, ok := tx.State(key); ok {
		tx.doNamed(dropState, key)
		tx.dependOn(tx.e.open)
	}
}

func (s *states) set(key, value string) {
	s.bytes -= s.cost(key)
	s.values[key] = value
	s.bytes += s.cost(key)
}

func (e *Engine) setState(r *wire.Reader) {
	s, key := &e.states, string(r.Bytes())
	s.set(key, string(r.Bytes()))
	s.changed, s.unsaved[key] = e.open, struct{}{}
}

func (e *Engine) dropState(r *wire.Reader) {
	s, key := &e.states, string(r.Bytes())
	s.bytes -= s.cost(key)
	delete(s.values, key)
	s.changed, s.unsaved[key] = e.open, struct{}{}
}
