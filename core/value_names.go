package core

// Streams and values share one namespace. Some names are reserved for streams, because the broker appends to
// them on its own: a value there would leave an accepted message without a place.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmq/weir/core/internal/collection"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// KeyType says what a name holds.
type KeyType uint8

// The numbers of the values' types are stored.
const (
	NoKey KeyType = iota
	StreamKey
	StringKey
	HashKey
	SortedSetKey
)

func (t KeyType) String() string {
	return [...]string{"nothing", "stream", "string", "hash", "sorted set"}[t]
}

// IsValue reports whether t is the type of a string, hash or sorted set.
func (t KeyType) IsValue() bool { return t > StreamKey }

// Key describes a stream or a value.
type Key struct {
	Name string
	Type KeyType
	// Number distinguishes it from others of its Type that have had the name.
	Number uint64
	// ExpiresAt is 0 if it does not expire.
	ExpiresAt int64
	// Memory is what a value counts towards Options.MaxValueMemory. It is 0 for a stream.
	Memory int64
}

func (v *value) key() Key { return Key{v.name, v.typ, v.number, v.expiresAt, v.memory()} }

func (s *stream) asKey() Key { return Key{s.name, StreamKey, s.number, s.expiresAt, 0} }

// Key describes what a name holds. If it holds nothing, the result is zero.
func (tx *Tx) Key(name string) Key {
	if s := tx.find(name); s != nil {
		return s.asKey()
	} else if v := tx.findValue(name); v != nil {
		return v.key()
	}
	return Key{}
}

// ValueType returns the type of the value with that name, even if it has just expired, or NoKey. It emits no effect.
func (e *Engine) ValueType(name string) KeyType {
	if v := e.values.get(name); v != nil {
		return v.typ
	}
	return NoKey
}

// Keys is Scan for streams and values together. It looks at no more than about count of each.
func (tx *Tx) Keys(cursor uint64, count int64) (keys []Key, next uint64) {
	vs := &tx.e.values
	tx.dependOn(vs.namesChanged)
	_, position := vs.byHash.seek(cursor, "")
	count = orAll(count)
	if count < int64(vs.byHash.Len()-position) {
		next = vs.byHash.At(position+int(count)-1).order + 1
	}
	names, afterStreams := tx.scanBelow(cursor, cmp.Or(next, endOfScan), count)
	next = cmp.Or(afterStreams, next)
	for _, name := range names {
		keys = append(keys, tx.e.streams[name].asKey())
	}
	for v := range vs.byHash.From(position, false) {
		if next != 0 && v.order >= next {
			break
		} else if !v.expired(tx.now) {
			keys = append(keys, v.key())
		}
	}
	return keys, next
}

// wrongTypeError matches ErrWrongType and one more error.
type wrongTypeError struct {
	name      string
	has, want KeyType
	also      error
}

func (e wrongTypeError) Error() string {
	return fmt.Sprintf("%.200q is a %v, not a %v", e.name, e.has, e.want)
}

func (e wrongTypeError) Unwrap() []error { return []error{ErrWrongType, e.also} }

func wrongType(name string, has, want KeyType) error {
	return wrongTypeError{name, has, want, ErrInvalid}
}

// noStream returns the error for a name that has no stream. If a value has the name, it matches ErrWrongType too.
func (tx *Tx) noStream(name string) error {
	if v := tx.findValue(name); v != nil {
		return wrongTypeError{name, v.typ, StreamKey, ErrNoStream}
	}
	return ErrNoStream
}

// checkNewStream returns an error unless a stream may be made under a name that has none.
func (tx *Tx) checkNewStream(name string) error {
	if v := tx.e.values.live(name, tx.now); v != nil {
		tx.dependOn(v.changed)
		return wrongType(name, v.typ, StreamKey)
	}
	return checkName("stream", len(name))
}

// CheckValueName returns an error unless a value may have that name, in place of whatever has it now.
func (tx *Tx) CheckValueName(name string) error {
	e := tx.e
	if _, declared := e.declared[name]; declared || e.configured[name] != nil || e.retention[name] != nil {
		return refusal{ErrReserved, fmt.Sprintf("%.200q is reserved for a stream that the configuration declares", name)}
	} else if e.deadLetters[name] > 0 || e.configuredDeadLetters[name] {
		tx.dependOn(e.deadLettersChanged)
		return refusal{ErrReserved, fmt.Sprintf("%.200q is reserved for a group's dead letters", name)}
	}
	return checkName("key", len(name))
}

// countDeadLetter adds a group with that policy to Engine.deadLetters, or with -1 removes it.
func (e *Engine) countDeadLetter(p *policy, sign int) {
	if p.DeadLetter == "" {
		return
	}
	e.deadLettersChanged = e.open
	if e.deadLetters[p.DeadLetter] += sign; e.deadLetters[p.DeadLetter] == 0 {
		delete(e.deadLetters, p.DeadLetter)
	}
}

// deadLettersOf returns the dead-letter streams that a configuration names.
func deadLettersOf(streams []ConfiguredStream) map[string]bool {
	names := map[string]bool{}
	for _, s := range streams {
		for _, g := range s.Groups {
			names[g.Policy.DeadLetter] = true
		}
	}
	delete(names, "")
	return names
}

// valuesInTheWay returns the values that have a name which a configuration reserves.
func (tx *Tx) valuesInTheWay(streams []ConfiguredStream) (found []*value) {
	names := deadLettersOf(streams)
	for _, s := range streams {
		names[s.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if v := tx.e.values.live(name, tx.now); v != nil {
			found = append(found, v)
		}
	}
	return found
}

// displace frees a name for a stream. A value that has the name is renamed.
func (tx *Tx) displace(name string) {
	if tx.e.values.get(name) == nil || tx.findValue(name) == nil {
		return
	}
	to := name + ":displaced"
	for n := 2; tx.Key(to).Type != NoKey || tx.CheckValueName(to) != nil && len(to) <= MaxNameSize; n++ {
		to = fmt.Sprint(name, ":displaced-", n)
	}
	if tx.renameValue(name, to); tx.e.opts.Displaced != nil {
		tx.e.opts.Displaced(name, to)
	}
}

// DeleteValue removes a value, and reports whether there was one.
func (tx *Tx) DeleteValue(key string) bool {
	found := tx.findValue(key) != nil
	if found {
		tx.emitValue(key, tx.startValue(dropValue, key))
	}
	return found
}

// DeleteAllValues removes every value. Options.ValueChanged is not called.
func (tx *Tx) DeleteAllValues() {
	if tx.e.values.byHash.Len() > 0 {
		tx.do(dropValues)
	}
	tx.dependOn(tx.e.values.namesChanged)
}

// ExpireValue removes a value once the time at has passed. If at is not in the future, it removes the value now.
// It reports whether there was one.
func (tx *Tx) ExpireValue(key string, at int64) bool {
	if at <= tx.now || tx.findValue(key) == nil {
		return tx.DeleteValue(key)
	}
	tx.emitValue(key, tx.startValue(expireValue, key, uint64(at)))
	return true
}

// PersistValue takes away a value's expiry, and reports whether it had one.
func (tx *Tx) PersistValue(key string) bool {
	v := tx.findValue(key)
	if v == nil || v.expiresAt == 0 {
		return false
	}
	tx.emitValue(key, tx.startValue(expireValue, key, 0))
	return true
}

// RenameValue gives a value another name, in place of any value or stream that has it. It reports whether there
// was a value to rename.
func (tx *Tx) RenameValue(key, to string) (bool, error) {
	if v := tx.findValue(key); v == nil || key == to {
		return v != nil, nil
	}
	err := tx.CheckValueName(to)
	if growth := collection.Allocated(len(to)) - collection.Allocated(len(key)) - tx.Key(to).Memory; err == nil && growth > 0 {
		err = tx.ValueRoom(growth)
	}
	if err != nil {
		return false, err
	}
	tx.DeleteStream(to)
	tx.DeleteValue(to)
	tx.renameValue(key, to)
	return true, nil
}

func (tx *Tx) renameValue(name, to string) {
	if tx.emitValue(name, wire.AppendBytes(tx.startValue(renameValue, name), to)); tx.e.opts.ValueChanged != nil {
		tx.e.opts.ValueChanged(to)
	}
}

// endOfScan is above every result of scanOrder.
const endOfScan = 1 << 53

// scanOrder returns the position of a name in a scan. It is the top of the name's 64-bit FNV-1a hash, because
// some clients keep a cursor in a float64 or a signed integer.
func scanOrder(name string) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(name) {
		hash = (hash ^ uint64(name[i])) * 1099511628211
	}
	return hash>>12 + 1
}

func (s *stream) hashKey() sorted.Key { return sorted.Key{Ms: scanOrder(s.name), Seq: s.number} }
