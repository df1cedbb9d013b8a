package core

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/core/internal/collection"
	"github.com/weirmq/weir/core/internal/wire"
)

// GetString returns a string, which must not be changed.
func (tx *Tx) GetString(key string) (data []byte, found bool, _ error) {
	v, err := tx.findTyped(key, StringKey)
	if v == nil {
		return nil, false, err
	}
	return slices.Clip(v.data), true, nil
}

// StringOptions varies SetString. The zero value removes any expiry.
type StringOptions struct {
	// ExpiresAt is when the string expires. If that is not in the future, the name is left empty.
	ExpiresAt int64
	// KeepExpiry takes the expiry of what has the name now instead.
	KeepExpiry bool
}

// SetString stores a string, in place of any value or stream that has its name.
func (tx *Tx) SetString(key string, data []byte, opts StringOptions) error {
	old := tx.Key(key)
	growth, err := tx.planString(key, old, data, opts)
	if err == nil {
		err = tx.ValueRoom(growth)
	}
	if err == nil {
		tx.putString(key, old, data, opts)
	}
	return err
}

// SetStrings is SetString for all of several strings, or none. They are given as name, data, name, data.
func (tx *Tx) SetStrings(pairs [][]byte, opts StringOptions) error {
	var total int64
	for name, data := range lastOfEach(pairs) {
		growth, err := tx.planString(string(name), tx.Key(string(name)), data, opts)
		if err != nil {
			return err
		}
		total += growth
	}
	if err := tx.ValueRoom(total); err != nil {
		return err
	}
	for pair := range slices.Chunk(pairs, 2) {
		key := string(pair[0])
		tx.putString(key, tx.Key(key), pair[1], opts)
	}
	return nil
}

// planString returns the memory that values grow by if a string replaces old.
func (tx *Tx) planString(key string, old Key, data []byte, opts StringOptions) (growth int64, err error) {
	if !old.Type.IsValue() {
		err = tx.CheckValueName(key)
	}
	if opts.ExpiresAt == 0 || opts.ExpiresAt > tx.now {
		growth = KeyCost(StringKey, len(key)) + ContentCost(StringKey, len(data))
	}
	return growth - old.Memory, cmp.Or(err, tx.e.checkValueSize("string", int64(len(data))))
}

func (tx *Tx) putString(key string, old Key, data []byte, opts StringOptions) {
	if old.Type == StreamKey {
		tx.DeleteStream(key)
	}
	if opts.KeepExpiry {
		opts.ExpiresAt = old.ExpiresAt
	} else if opts.ExpiresAt != 0 && opts.ExpiresAt <= tx.now {
		tx.DeleteValue(key)
		return
	}
	tx.emitValue(key, wire.AppendBytes(tx.startValue(setString, key, uint64(opts.ExpiresAt)), data))
}

// AtEnd is the offset at which WriteString appends.
const AtEnd = -1

// WriteString overwrites a string from an offset on, and returns its new length. It fills any gap before the
// offset with zeros. A missing string counts as empty.
func (tx *Tx) WriteString(key string, offset int64, data []byte) (length int, _ error) {
	v, err := tx.findTyped(key, StringKey)
	var old []byte
	var growth int64
	if v != nil {
		old = v.data
	} else if growth = KeyCost(StringKey, len(key)); err == nil {
		err = tx.CheckValueName(key)
	}
	if offset < 0 {
		offset = int64(len(old))
	}
	if err := cmp.Or(err, tx.e.checkValueSize("string", min(offset, 1<<62)+int64(len(data)))); err != nil {
		return 0, err
	}
	length = max(len(old), int(offset)+len(data))
	if err := tx.ValueRoom(growth + collection.Allocated(capacityFor(old, length)) - collection.Allocated(cap(old))); err != nil {
		return 0, err
	}
	if v == nil {
		tx.putString(key, Key{}, nil, StringOptions{})
	}
	tx.emitValue(key, wire.AppendBytes(tx.startValue(writeString, key, uint64(offset)), data))
	return length, nil
}

// capacityFor returns the capacity of a string once it has grown to that length. A string that grows gets room
// for a quarter more, so that appending takes linear time.
func capacityFor(old []byte, length int) int {
	if length <= cap(old) {
		return cap(old)
	}
	return int(collection.Allocated(max(length, len(old)+len(old)/4)))
}
