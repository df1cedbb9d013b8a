package core

import (
	"math"
	"math/bits"

	"github.com/weirmq/weir/core/internal/collection"
	"github.com/weirmq/weir/core/internal/wire"
)

// These effects continue the table in effect.go. Each but dropValues begins with the name of its value. Afterwards
// there is no current stream.
var (
	setString      = defineOnValue(80, "nb", (*Engine).setString)     // expiry or 0, data
	writeString    = defineOnValue(81, "nb", (*Engine).writeString)   // offset, data
	setFields      = defineOnValue(82, "b", (*Engine).setFields)      // fields
	setScores      = defineOnValue(83, "b", (*Engine).setScores)      // names and scores as bytes
	removeElements = defineOnValue(84, "b", (*Engine).removeElements) // names as bytes
	expireValue    = defineOnValue(85, "n", (*Engine).expireValue)    // time, or 0
	renameValue    = defineOnValue(86, "b", (*Engine).renameValue)    // name
	dropValue      = defineOnValue(87, "", (*Engine).dropValue)       // no more values
	dropValues     = define(88, anywhere, noChange, "", (*Engine).dropValues)
)

// defineOnValue defines an effect on one value. apply gets the value that has the name, or nil.
func defineOnValue(k kind, shape string, apply func(*Engine, []byte, *value, *wire.Reader)) kind {
	return define(k, anywhere, noChange, "b"+shape, func(e *Engine, r *wire.Reader) {
		name := r.Bytes()
		e.at = effectTarget{}
		apply(e, name, e.values.get(string(name)), r)
	})
}

// startValue is start for an effect on a value.
func (tx *Tx) startValue(k kind, name string, numbers ...uint64) []byte {
	return wire.AppendNumbers(wire.AppendBytes(tx.start(k), name), numbers...)
}

// emitValue is emit for an effect on a value.
func (tx *Tx) emitValue(name string, batch []byte) {
	tx.emit(batch)
	if tx.dependOn(tx.e.open); tx.e.opts.ValueChanged != nil {
		tx.e.opts.ValueChanged(name)
	}
}

// appendScore appends the bytes of a score in reverse, which makes a round number short. -0 is stored as 0.
func appendScore(dst []byte, score float64) []byte {
	if score == 0 {
		return append(dst, 0)
	}
	return wire.AppendNumbers(dst, bits.ReverseBytes64(math.Float64bits(score)))
}

func readScore(r *wire.Reader) float64 {
	score := math.Float64frombits(bits.ReverseBytes64(r.Number()))
	if math.IsNaN(score) {
		r.Fail()
		return 0
	}
	return score
}

// exactCopy returns a copy of data without spare capacity.
func exactCopy(data []byte) []byte {
	copied := make([]byte, len(data))
	copy(copied, data)
	return copied
}

func newValue(number uint64, name []byte, t KeyType) *value {
	v := &value{number: number, name: string(name), typ: t}
	if t != StringKey {
		v.elements = collection.New(t == SortedSetKey)
	}
	return v
}

// ensureValue returns v, or a new empty value if v is nil. It fails r and returns nil if the name has another type.
func (e *Engine) ensureValue(name []byte, v *value, t KeyType, r *wire.Reader) *value {
	vs := &e.values
	if r.Bad || v != nil && v.typ != t || v == nil && e.streams[string(name)] != nil {
		r.Fail()
		return nil
	} else if v == nil {
		vs.lastNumber++
		v, vs.namesChanged = newValue(vs.lastNumber, name, t), e.open
		vs.register(v)
		vs.markUnsaved(v)
	}
	v.changed = e.open
	return v
}

func (e *Engine) setString(name []byte, v *value, r *wire.Reader) {
	at, data := r.Int(), r.Bytes()
	if v != nil && v.typ != StringKey {
		e.dropValue(name, v, r)
		v = nil
	}
	if v = e.ensureValue(name, v, StringKey, r); v != nil {
		e.setData(v, exactCopy(data))
		e.setValueExpiry(v, at)
	}
}

func (e *Engine) writeString(_ []byte, v *value, r *wire.Reader) {
	offset, data := r.Number(), r.Bytes()
	if r.Bad || v == nil || v.typ != StringKey || offset > largestEntry {
		r.Fail()
		return
	}
	next, length := v.data, max(len(v.data), int(offset)+len(data))
	if int(offset) < len(next) && len(data) > 0 || length > cap(next) {
		next = append(make([]byte, 0, capacityFor(next, length)), next...)
	}
	copy(next[offset:length], data) // spare capacity is zero, and no reader sees it
	e.setData(v, next[:length])
}

func (e *Engine) setData(v *value, data []byte) {
	vs := &e.values
	vs.markSaved(v)
	vs.memory += collection.Allocated(cap(data)) - collection.Allocated(cap(v.data))
	v.data, v.changed = data, e.open
	vs.markUnsaved(v)
}

// editElements applies an effect whose rest is a list. each reads one item of the list and applies it.
func (e *Engine) editElements(v *value, list wire.Reader, r *wire.Reader, each func(list *wire.Reader)) {
	if r.Bad || v == nil || v.elements == nil {
		r.Fail()
		return
	}
	before := v.elements.Memory()
	for len(list.Rest) > 0 {
		each(&list)
	}
	e.values.memory += v.elements.Memory() - before
	if v.changed = e.open; list.Bad {
		r.Fail()
	} else if v.elements.Len() == 0 {
		e.dropValue(nil, v, r)
	}
}

func (e *Engine) setFields(name []byte, v *value, r *wire.Reader) {
	fields := wire.Reader{Rest: r.Bytes()}
	fields.Number()
	v = e.ensureValue(name, v, HashKey, r)
	e.editElements(v, fields, r, func(list *wire.Reader) {
		name, data := list.Bytes(), list.Bytes()
		e.saveField(v, name, data, v.elements.SetField(name, data, 0))
	})
}

func (e *Engine) setScores(name []byte, v *value, r *wire.Reader) {
	members := wire.Reader{Rest: r.Bytes()}
	v = e.ensureValue(name, v, SortedSetKey, r)
	e.editElements(v, members, r, func(list *wire.Reader) {
		name, score := list.Bytes(), readScore(list)
		v.elements.SetScore(name, score)
		e.saveMember(v, name, score)
	})
}

func (e *Engine) removeElements(_ []byte, v *value, r *wire.Reader) {
	e.editElements(v, wire.Reader{Rest: r.Bytes()}, r, func(list *wire.Reader) {
		if name := list.Bytes(); v.elements.Remove(name) {
			e.saveElement(v, name, nil)
		}
	})
}

func (e *Engine) expireValue(_ []byte, v *value, r *wire.Reader) {
	if at := r.Int(); v == nil {
		r.Fail()
	} else {
		e.setValueExpiry(v, at)
	}
}

func (e *Engine) setValueExpiry(v *value, at int64) {
	vs := &e.values
	if at == v.expiresAt {
		return
	} else if v.expiresAt != 0 {
		vs.expiries.remove(uint64(v.expiresAt), v)
	}
	if v.expiresAt = at; at != 0 {
		vs.expiries.add(uint64(at), v)
	}
	v.changed, vs.namesChanged = e.open, e.open
	vs.markUnsaved(v)
}

func (e *Engine) renameValue(_ []byte, v *value, r *wire.Reader) {
	vs, to := &e.values, string(r.Bytes())
	if v == nil || vs.get(to) != nil || e.streams[to] != nil {
		r.Fail()
		return
	}
	vs.markSaved(v)
	vs.unregister(v)
	v.name, v.changed, vs.namesChanged = to, e.open, e.open
	vs.register(v)
	vs.markUnsaved(v)
}

func (e *Engine) dropValue(_ []byte, v *value, r *wire.Reader) {
	if v == nil {
		r.Fail()
		return
	}
	e.values.unregister(v)
	e.values.namesChanged = e.open
	e.saveRemoval(v)
}

func (e *Engine) dropValues(*wire.Reader) {
	vs := &e.values
	e.saveRemovalOfAll()
	vs.byHash, vs.expiries, vs.latest = valueList{}, valueList{}, nil
	clear(vs.counts[:])
	vs.memory, vs.namesChanged, e.at = 0, e.open, effectTarget{}
}
