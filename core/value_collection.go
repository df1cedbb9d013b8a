package core

import (
	"iter"
	"math"
	"slices"

	"github.com/weirmq/weir/core/internal/collection"
	"github.com/weirmq/weir/core/internal/wire"
)

// Element is a field of a hash with its Value, or a member of a sorted set with its Score. The bytes of an
// Element that an operation returns must not be changed.
type Element = collection.Element

// Elements is some of a Collection's elements, as they were at one moment.
type Elements = collection.Run

// ElementsOf returns the given elements as Elements. It keeps the slice.
func ElementsOf(list []Element) Elements { return collection.RunOf(list) }

// Collection reads a hash or a sorted set. Unlike other results, it is valid only until the step ends or the value
// changes. What its methods return may be kept. The zero value is empty.
type Collection struct{ c *collection.Collection }

// Collection returns the value with that name, whose type must be HashKey or SortedSetKey. A missing one is empty.
func (tx *Tx) Collection(key string, t KeyType) (Collection, error) {
	v, err := tx.findTyped(key, t)
	if v == nil {
		return Collection{}, err
	}
	return Collection{v.elements}, nil
}

// Len returns the number of elements.
func (c Collection) Len() int { return c.c.Len() }

// Get returns the element with that name.
func (c Collection) Get(name []byte) (_ Element, found bool) { return c.c.Get(name) }

// All returns every element. Members come by rank. Up to 512 fields come in the order in which they were added.
func (c Collection) All() Elements { return c.c.All() }

// Range returns the elements at the positions from <= i < to, the last first if reverse is set. A member's
// position is its rank. A field's has no meaning.
func (c Collection) Range(from, to int, reverse bool) Elements {
	return c.c.Range(max(from, 0), min(to, c.Len()), reverse)
}

// At returns the element at a position, as in Range. The position must exist.
func (c Collection) At(position int) Element { return c.c.At(position) }

// Scan returns about count elements, and the cursor that returns more, or 0 at the end. A scan that starts at 0
// and reaches the end has shown every element that was there throughout, once.
func (c Collection) Scan(cursor uint64, count int64) (_ Elements, next uint64) {
	return c.c.Scan(cursor, int(min(count, math.MaxInt32)))
}

// Rank returns how many members come before one that Get has returned. They are ordered by score, and then by name.
func (c Collection) Rank(member Element) int { return c.c.Rank(member) }

// Search returns the rank of the first member for which reached is true, or else Len. It is a binary search, so
// reached must be true for all later members too.
func (c Collection) Search(reached func(Element) bool) int { return c.c.Search(reached) }

// lastOfEach yields each name in a flat list of pairs once, with its last value.
func lastOfEach(pairs [][]byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if len(pairs) == 2 {
			yield(pairs[0], pairs[1])
			return
		}
		seen := make(map[string]struct{}, len(pairs)/2)
		for i := len(pairs) - 2; i >= 0; i -= 2 {
			if _, repeated := seen[string(pairs[i])]; !repeated && !yield(pairs[i], pairs[i+1]) {
				return
			}
			seen[string(pairs[i])] = struct{}{}
		}
	}
}

// openCollection starts a write to a hash or sorted set. If the value is missing, c is empty and growth is what an
// empty one takes.
func (tx *Tx) openCollection(key string, t KeyType) (c Collection, growth int64, err error) {
	if c, err = tx.Collection(key, t); err == nil && c.Len() == 0 {
		return c, KeyCost(t, len(key)), tx.CheckValueName(key)
	}
	return c, 0, err
}

// SetFields sets all of some fields of a hash, or none, and returns how many are new. They are given as name,
// value, name, value. It makes the hash if need be.
func (tx *Tx) SetFields(key string, pairs [][]byte) (added int, _ error) {
	hash, growth, err := tx.openCollection(key, HashKey)
	if err != nil {
		return 0, err
	} else if len(pairs) == 0 || len(pairs)%2 != 0 {
		return 0, refusal{ErrInvalid, "at least one field is needed, and a value for each"}
	}
	most := growth
	for pair := range slices.Chunk(pairs, 2) {
		if err := tx.e.checkValueSize("field's name or value", int64(max(len(pair[0]), len(pair[1])))); err != nil {
			return 0, err
		}
		most += ContentCost(HashKey, len(pair[0])+len(pair[1]))
	}
	if !tx.e.valuesFit(most) { // only then is it worth looking the fields up
		for name, value := range lastOfEach(pairs) {
			growth += ContentCost(HashKey, len(name)+len(value))
			if old, found := hash.Get(name); found {
				growth -= ContentCost(HashKey, len(name)+len(old.Value))
			}
		}
	}
	if err := tx.ValueRoom(growth); err != nil {
		return 0, err
	}
	before := hash.Len()
	tx.emitValue(key, wire.AppendFields(tx.startValue(setFields, key), pairs))
	return tx.e.values.get(key).elements.Len() - before, nil
}

// SetScores adds or moves all of some members of a sorted set, or none. It makes the set if need be.
func (tx *Tx) SetScores(key string, members []Element) error {
	set, growth, err := tx.openCollection(key, SortedSetKey)
	if err != nil || len(members) == 0 {
		return err
	}
	var encoded []byte
	for _, m := range members {
		if math.IsNaN(m.Score) {
			return refusal{ErrInvalid, "a score cannot be NaN"}
		} else if err := tx.e.checkValueSize("member", int64(len(m.Name))); err != nil {
			return err
		}
		growth += ContentCost(SortedSetKey, len(m.Name))
		encoded = appendScore(wire.AppendBytes(encoded, m.Name), m.Score)
	}
	for i := 0; i < len(members) && !tx.e.valuesFit(growth); i++ { // only then is it worth looking the members up
		if _, found := set.Get(members[i].Name); found {
			growth -= ContentCost(SortedSetKey, len(members[i].Name))
		}
	}
	if err := tx.ValueRoom(growth); err != nil {
		return err
	}
	tx.emitValue(key, wire.AppendBytes(tx.startValue(setScores, key), encoded))
	return nil
}

// RemoveElements removes fields from a hash or members from a sorted set, as t says, and returns how many were
// there. A value goes with its last element.
func (tx *Tx) RemoveElements(key string, t KeyType, names [][]byte) (removed int, _ error) {
	c, err := tx.Collection(key, t)
	var encoded []byte
	for _, name := range names {
		if _, found := c.Get(name); found {
			encoded = wire.AppendBytes(encoded, name)
		}
	}
	if encoded == nil {
		return 0, err
	}
	before := c.Len()
	tx.emitValue(key, wire.AppendBytes(tx.startValue(removeElements, key), encoded))
	return before - c.Len(), nil
}
