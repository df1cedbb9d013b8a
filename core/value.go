package core

// A value is a string, a hash or a sorted set. Values share one namespace with streams, and live wholly in
// memory. As with streams, the state in this file changes only when an effect is applied.

import (
	"fmt"

	"github.com/weirmq/weir/core/internal/collection"
	"github.com/weirmq/weir/core/internal/ranked"
)

type value struct {
	name      string
	data      []byte                 // of a string; readers share it, so it may only be appended to
	elements  *collection.Collection // of a hash or sorted set, which is never empty
	number    uint64                 // never reused; survives a rename
	expiresAt int64                  // 0: never
	changed   uint64                 // the last batch that changed it
	typ       KeyType

	// These are derived.
	saved     bool  // a checkpoint has some of it, or the next will
	unsavedAt int32 // its position in values.unsaved, plus 1, or 0
}

func (v *value) expired(now int64) bool { return v.expiresAt != 0 && v.expiresAt < now }

// valueOverhead is the memory of a value apart from its name and contents: the struct, and its place in both
// lists. The place in expiries always counts, so that an expiry can be set when there is no room.
var valueOverhead = 80 + 2*ranked.ItemCost[listedValue]()

// KeyCost returns the memory that a value takes, if its name has that many bytes and it has no contents.
func KeyCost(t KeyType, nameSize int) int64 {
	cost := valueOverhead + collection.Allocated(nameSize)
	if t != StringKey {
		cost += collection.EmptyCost(t == SortedSetKey)
	}
	return cost
}

// ContentCost returns the memory that a value takes for some contents of that many bytes: a whole string, a
// field's name and value, or a member's name.
func ContentCost(t KeyType, size int) int64 {
	if t == StringKey {
		return collection.Allocated(size)
	}
	return collection.ElementCost(t == SortedSetKey, size)
}

func (v *value) memory() int64 {
	cost := KeyCost(StringKey, len(v.name)) + collection.Allocated(cap(v.data))
	if v.elements != nil {
		cost += v.elements.Memory()
	}
	return cost
}

// listedValue is a value in a list that is sorted by some number, and then by name.
type listedValue struct {
	order uint64
	*value
}

type valueList struct{ ranked.List[listedValue] }

func (l *valueList) seek(order uint64, name string) (*listedValue, int) {
	return l.Search(func(v *listedValue) bool { return v.order > order || v.order == order && v.name >= name })
}

func (l *valueList) add(order uint64, v *value) {
	_, position := l.seek(order, v.name)
	l.Insert(position, listedValue{order, v})
}

func (l *valueList) remove(order uint64, v *value) {
	_, position := l.seek(order, v.name)
	l.Delete(position)
}

// values holds all values.
type values struct {
	byHash   valueList // the order of Keys
	expiries valueList
	memory   int64
	counts   [SortedSetKey + 1]int

	lastNumber   uint64
	namesChanged uint64 // the last batch that made, renamed or removed a value, or changed an expiry
	latest       *value // the last that was looked up, or nil

	expired, refused int64 // see ValueTotals
	unsavedValues
}

// get returns the value with that name, expired or not, or nil.
func (vs *values) get(name string) *value {
	if vs.byHash.Len() == 0 {
		return nil
	} else if vs.latest == nil || vs.latest.name != name {
		hash := scanOrder(name)
		found, _ := vs.byHash.seek(hash, name)
		if found == nil || found.order != hash || found.name != name {
			return nil
		}
		vs.latest = found.value
	}
	return vs.latest
}

// live is get for a value that has not expired. It emits no effect.
func (vs *values) live(name string, now int64) *value {
	if v := vs.get(name); v != nil && !v.expired(now) {
		return v
	}
	return nil
}

func (vs *values) register(v *value) {
	if vs.byHash.add(scanOrder(v.name), v); v.expiresAt != 0 {
		vs.expiries.add(uint64(v.expiresAt), v)
	}
	vs.memory += v.memory()
	vs.counts[v.typ]++
	vs.latest = v
}

func (vs *values) unregister(v *value) {
	if vs.byHash.remove(scanOrder(v.name), v); v.expiresAt != 0 {
		vs.expiries.remove(uint64(v.expiresAt), v)
	}
	vs.memory -= v.memory()
	vs.counts[v.typ]--
	vs.latest = nil
}

// nextToExpire returns the value with the earliest expiry, or nil.
func (vs *values) nextToExpire() *value {
	if vs.expiries.Len() == 0 {
		return nil
	}
	return vs.expiries.At(0).value
}

// findValue returns the value with that name, or nil. It first removes the value if it has expired.
func (tx *Tx) findValue(name string) *value {
	vs := &tx.e.values
	v := vs.get(name)
	if v != nil && v.expired(tx.now) {
		tx.removeExpired(v)
		v = nil
	}
	if v == nil {
		tx.dependOn(vs.namesChanged)
	} else {
		tx.dependOn(v.changed)
	}
	return v
}

// findTyped is findValue for an operation on one type. It returns ErrWrongType if the name has another.
func (tx *Tx) findTyped(name string, want KeyType) (*value, error) {
	v := tx.findValue(name)
	switch {
	case v != nil && v.typ != want:
		return nil, wrongType(name, v.typ, want)
	case v == nil && tx.find(name) != nil:
		return nil, wrongType(name, StreamKey, want)
	}
	return v, nil
}

func (tx *Tx) removeExpired(v *value) {
	tx.emitValue(v.name, tx.startValue(dropValue, v.name))
	tx.e.values.expired++
}

// removeExpiredValues removes some of the values that have expired, and reports whether there were any.
func (tx *Tx) removeExpiredValues() (found bool) {
	for range maxValuesPerTick {
		v := tx.e.values.nextToExpire()
		if v == nil || !v.expired(tx.now) {
			break
		}
		tx.removeExpired(v)
		found = true
	}
	return found
}

// ValueTotals describes all values together.
type ValueTotals struct {
	Strings, Hashes, SortedSets int
	// Expiring counts the values that have an expiry.
	Expiring int
	// Memory is the bytes that values take, and MaxMemory is Options.MaxValueMemory.
	Memory, MaxMemory int64
	// Expired counts the values that have expired since the Engine was made. Refused counts the operations that
	// have failed with ErrValuesFull.
	Expired, Refused int64
}

// Keys returns the number of values.
func (t ValueTotals) Keys() int { return t.Strings + t.Hashes + t.SortedSets }

// ValueTotals describes all values together.
func (tx *Tx) ValueTotals() ValueTotals {
	vs := &tx.e.values
	tx.dependOn(vs.namesChanged)
	return ValueTotals{
		Strings: vs.counts[StringKey], Hashes: vs.counts[HashKey], SortedSets: vs.counts[SortedSetKey], Expiring: vs.expiries.Len(),
		Memory: vs.memory, MaxMemory: tx.e.opts.MaxValueMemory, Expired: vs.expired, Refused: vs.refused,
	}
}

// ValueRoom returns an error that matches ErrFull unless values can be written, and can grow by that many bytes.
func (tx *Tx) ValueRoom(growth int64) error {
	if vs, limit := &tx.e.values, tx.e.opts.MaxValueMemory; !tx.e.valuesFit(growth) {
		vs.refused++
		return refusal{ErrValuesFull, fmt.Sprintf("values take %d bytes, this needs %d more, and max_value_memory is %d", vs.memory, growth, limit)}
	} else if err := tx.Room(); err != nil {
		return err
	}
	return tx.DiskRoom()
}

func (e *Engine) valuesFit(growth int64) bool {
	return growth <= 0 || e.opts.MaxValueMemory <= 0 || e.values.memory+growth <= e.opts.MaxValueMemory
}

// checkValueSize returns an error if a string, field or member cannot have that many bytes.
func (e *Engine) checkValueSize(what string, size int64) error {
	if limit := int64(e.opts.MaxEntrySize); limit > 0 && size > limit {
		return refusal{ErrTooLarge, fmt.Sprintf("the %s would have %d bytes, and max_entry_size is %d", what, size, limit)}
	}
	return nil
}
