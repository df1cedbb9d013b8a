package core

// Values have these sections:
//
//	v                                the generation, and the last value number
//	v generation k number            name, type, expiry, and then a string's data
//	v generation k number e name     an element: a field's serial number and then its value, or a member's score
//
// Removing all values starts a new generation, so that one section removes them from the checkpoint.
//
// A value's own section is written when a checkpoint is planned. The section of an element is written when the
// element changes, so that nothing has to remember which did. Both count as unwritten memory, as new entries do.

import (
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	tagValues  = 'v'
	tagValue   = 'k'
	tagElement = 'e'
	// sectionOverhead is about the memory that a section takes beyond its key and value, until it is written.
	sectionOverhead = 40
)

// unsavedValues is what the checkpoints lack of the values. It is derived.
type unsavedValues struct {
	generation uint64
	unsaved    []*value // those whose own section is out of date
	// These are the bytes of the sections that unsaved will need, of those that the next plan has so far, and of
	// those in the plan that is being written.
	unsavedBytes, sectionBytes, plannedBytes int64

	key, data []byte // scratch
}

func (v *value) sectionSize() int64 { return int64(2*sectionOverhead + len(v.name) + len(v.data)) }

// markUnsaved notes that the next checkpoint must write a value's own section. While it is marked, its name and
// data must not change.
func (u *unsavedValues) markUnsaved(v *value) {
	if v.unsavedAt == 0 {
		u.unsaved = append(u.unsaved, v)
		v.unsavedAt = int32(len(u.unsaved))
		u.unsavedBytes += v.sectionSize()
	}
}

// markSaved undoes markUnsaved.
func (u *unsavedValues) markSaved(v *value) {
	if last := len(u.unsaved) - 1; v.unsavedAt != 0 {
		moved := u.unsaved[last]
		u.unsaved[v.unsavedAt-1], moved.unsavedAt = moved, v.unsavedAt
		u.unsaved[last], u.unsaved, v.unsavedAt = nil, u.unsaved[:last], 0
		u.unsavedBytes -= v.sectionSize()
	}
}

func (u *unsavedValues) keyOf(v *value) []byte {
	return keyWith(keyWith(u.key[:0], tagValues, u.generation), tagValue, v.number)
}

// addValueSection adds a section whose key and data are in the scratch slices.
func (e *Engine) addValueSection(kind checkpoint.Kind, key, data []byte) {
	const largestScratch = 64 << 10
	vs := &e.values
	e.sections.Add(kind, key, data)
	vs.sectionBytes += int64(sectionOverhead + len(key) + len(data))
	if cap(key) <= largestScratch {
		vs.key = key
	}
	if data != nil && cap(data) <= largestScratch {
		vs.data = data
	}
}

func (e *Engine) saveField(v *value, name, data []byte, serial uint64) {
	e.saveElement(v, name, append(wire.AppendNumbers(e.values.data[:0], serial), data...))
}

func (e *Engine) saveMember(v *value, name []byte, score float64) {
	e.saveElement(v, name, appendScore(e.values.data[:0], score))
}

// saveElement sets an element's section, or deletes it if data is nil.
func (e *Engine) saveElement(v *value, name, data []byte) {
	kind := checkpoint.Put
	if v.saved = true; data == nil {
		kind = checkpoint.Delete
	}
	e.addValueSection(kind, append(append(e.values.keyOf(v), tagElement), name...), data)
}

func (e *Engine) saveRemoval(v *value) {
	if e.values.markSaved(v); v.saved {
		e.addValueSection(checkpoint.DeleteTree, e.values.keyOf(v), nil)
	}
}

func (e *Engine) saveRemovalOfAll() {
	vs := &e.values
	e.addValueSection(checkpoint.DeleteTree, keyWith(nil, tagValues, vs.generation), nil)
	vs.generation, vs.unsaved, vs.unsavedBytes = vs.generation+1, nil, 0
}

// saveValues saves as many values as were unsaved when it began.
func (w *saver) saveValues() {
	vs := &w.e.values
	for left := len(vs.unsaved); left > 0 && len(vs.unsaved) > 0; left-- {
		v := vs.unsaved[len(vs.unsaved)-1]
		vs.markSaved(v)
		v.saved, w.work = true, w.work+1+len(v.data)/bytesPerWork
		head := wire.AppendNumbers(wire.AppendBytes(vs.data[:0], v.name), uint64(v.typ), uint64(v.expiresAt))
		w.e.addValueSection(checkpoint.Put, vs.keyOf(v), append(head, v.data...))
		w.mayPause()
	}
}

// Usage adds the values' sections to the entries.
func (e checkpointSource) Usage() checkpoint.Usage {
	usage, vs := e.Store.Usage(), &e.values
	usage.Unplanned += vs.unsavedBytes + vs.sectionBytes
	usage.Unwritten += vs.unsavedBytes + vs.sectionBytes + vs.plannedBytes
	return usage
}

func (e checkpointSource) Finish() {
	e.Store.Finish()
	e.values.plannedBytes = 0
}

// endValues completes the values' part of a plan.
func (w *saver) endValues() {
	vs := &w.e.values
	if vs.lastNumber > 0 {
		w.save([]byte{tagValues}, wire.AppendNumbers(nil, vs.generation, vs.lastNumber))
	}
	vs.unsaved, vs.sectionBytes, vs.plannedBytes = nil, 0, vs.sectionBytes
}

// restoreValues restores a section whose key starts with tagValues, and reports whether it was valid.
func (e *Engine) restoreValues(key []byte, r *wire.Reader) bool {
	vs := &e.values
	if len(key) == 1 {
		vs.generation, vs.lastNumber = r.Number(), r.Number()
		return true
	}
	_, generation, key := cutKey(key)
	tag, number, key := cutKey(key)
	if generation != vs.generation || tag != tagValue || number > vs.lastNumber {
		return false
	} else if len(key) == 0 {
		return e.restoreValue(number, r)
	}
	v := vs.latest
	if v == nil || v.number != number || v.elements == nil || key[0] != tagElement {
		return false
	}
	vs.memory -= v.elements.Memory()
	if v.typ == SortedSetKey {
		v.elements.SetScore(key[1:], readScore(r))
	} else {
		serial := r.Number()
		v.elements.SetField(key[1:], r.Rest, serial)
		r.Rest = nil
	}
	vs.memory += v.elements.Memory()
	return true
}

func (e *Engine) restoreValue(number uint64, r *wire.Reader) bool {
	name, t := r.Bytes(), r.Number()
	if t < uint64(StringKey) || t > uint64(SortedSetKey) {
		return false
	}
	v := newValue(number, name, KeyType(t))
	if v.expiresAt, v.saved = r.Int(), true; e.values.get(v.name) != nil || e.streams[v.name] != nil {
		return false
	} else if v.typ == StringKey {
		v.data, r.Rest = exactCopy(r.Rest), nil
	}
	e.values.register(v)
	return true
}
