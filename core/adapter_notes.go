package core

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const maxNoteSize = 256 << 10

// notes is what adapters have written on a stream or group.
type notes map[string]string

// StreamNote returns what SetStreamNote stored under a key, or "".
func (tx *Tx) StreamNote(stream, key string) string {
	if s := tx.find(stream); s != nil {
		return s.notes[key]
	}
	return ""
}

// GroupNote returns what SetGroupNote stored under a key, or "".
func (tx *Tx) GroupNote(stream, group, key string) (string, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return "", err
	}
	return g.notes[key], nil
}

// SetStreamNote stores up to 256 KiB for an adapter. Unlike a value from SetState, a note
// follows its stream when that is renamed and is removed with it. An empty value removes the
// note.
func (tx *Tx) SetStreamNote(stream, key, value string) error {
	s := tx.find(stream)
	if s == nil {
		return ErrNoStream
	} else if err := checkNote(key, value); err != nil || s.notes[key] == value {
		return err
	}
	tx.emit(appendNames(tx.in(s).start(noteStream), []string{key, value}))
	return nil
}

// SetGroupNote is SetStreamNote for a group.
func (tx *Tx) SetGroupNote(stream, group, key, value string) error {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return err
	} else if err := checkNote(key, value); err != nil || g.notes[key] == value {
		return err
	}
	tx.emit(appendNames(tx.inGroup(g).start(noteGroup), []string{key, value}))
	return nil
}

func checkNote(key, value string) error {
	if size := len(key) + len(value); size > maxNoteSize {
		return refusal{ErrTooLarge, fmt.Sprintf("the settings take %d bytes, and may take %d", size, maxNoteSize)}
	}
	return nil
}

// NotedGroups yields, in no order, the stream and name of each group that has a note
// under a key. It looks at every group. The loop must not change any.
func (tx *Tx) NotedGroups(key string) iter.Seq2[string, string] {
	return func(yield func(stream, group string) bool) {
		for _, s := range tx.e.streams {
			for _, g := range s.groups {
				if g.notes[key] != "" && !yield(s.name, g.name) {
					return
				}
			}
		}
	}
}

// GroupNames returns the names of a stream's groups, in order.
func (tx *Tx) GroupNames(stream string) ([]string, error) {
	s := tx.find(stream)
	if s == nil {
		return nil, tx.noStream(stream)
	}
	names := make([]string, len(s.groups))
	for i, g := range s.groups {
		names[i] = g.name
	}
	return names, nil
}

func (e *Engine) noteStream(r *wire.Reader) {
	s := e.at.stream
	if s.notes.read(r); len(s.notes) == 0 && s.saved {
		e.sections.Add(checkpoint.Delete, keyWith(s.key(nil), tagNotes, 0), nil)
	}
	e.refreshImporting(s)
}

func (e *Engine) noteGroup(r *wire.Reader) {
	g := e.at.group
	if g.notes.read(r); len(g.notes) == 0 && g.stream.saved {
		e.sections.Add(checkpoint.Delete, keyWith(g.key(nil), tagNotes, 0), nil)
	}
}

// read reads one key and its value.
func (ns *notes) read(r *wire.Reader) {
	if key, value := string(r.Bytes()), string(r.Bytes()); value == "" {
		delete(*ns, key)
	} else if *ns == nil {
		*ns = notes{key: value}
	} else {
		(*ns)[key] = value
	}
}

func (ns *notes) restore(r *wire.Reader) {
	for len(r.Rest) > 0 {
		ns.read(r)
	}
}

func (w *saver) saveNotes(key []byte, ns notes) {
	if len(ns) == 0 {
		return
	}
	var value []byte
	for _, name := range slices.Sorted(maps.Keys(ns)) {
		value = appendNames(value, []string{name, ns[name]})
	}
	w.save(keyWith(key, tagNotes, 0), value)
}
