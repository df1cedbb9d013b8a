package shard

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// These are the engine's operations on values. [core.Tx] says what each does. A user's rights to streams apply to
// values of the same names: Read to read one, and Write to change or remove one.

// Key needs Describe. Write is enough unless the name is a stream's, since a write would tell as much.
func (tx *Tx) Key(name string) core.Key {
	key := tx.Tx.Key(name)
	if key.Type != core.StreamKey && tx.User().Has(access.Write, name) || tx.allowed(access.Describe, name) {
		return key
	}
	return core.Key{}
}

// Keys leaves out the names that the user has no right to.
func (tx *Tx) Keys(cursor uint64, count int64) (keys []core.Key, next uint64) {
	keys, next = tx.Tx.Keys(cursor, count)
	if user := tx.User(); !user.IsAdmin() {
		keys = slices.DeleteFunc(keys, func(key core.Key) bool { return !user.Has(access.List, key.Name) })
	}
	return keys, next
}

// CheckValueName needs Write.
func (tx *Tx) CheckValueName(name string) error {
	return checkedErr(tx.May(access.Write, name), func() error { return tx.Tx.CheckValueName(name) })
}

// GetString needs Read.
func (tx *Tx) GetString(key string) (data []byte, found bool, _ error) {
	if err := tx.May(access.Read, key); err != nil {
		return nil, false, err
	}
	return tx.Tx.GetString(key)
}

// Collection needs Read.
func (tx *Tx) Collection(key string, t core.KeyType) (core.Collection, error) {
	return checked(tx.May(access.Read, key), func() (core.Collection, error) { return tx.Tx.Collection(key, t) })
}

// stored is checked for an operation that writes values. Like an append, that waits while checkpoints are behind.
func stored[T any](tx *Tx, denial error, operation func() (T, error)) (T, error) {
	result, err := checked(denial, operation)
	tx.s.appended = tx.s.appended || err == nil
	return result, err
}

// replacing runs an operation that puts values under some names. That needs Write. It destroys any stream that has
// one of the names, and then needs Manage and is logged, like DeleteStream.
func (tx *Tx) replacing(operation func() error, names ...string) error {
	destroyed := map[string]int64{}
	for _, name := range names {
		right := access.Write
		if tx.Tx.Key(name).Type == core.StreamKey {
			info, _ := tx.Tx.Stream(name) // it has just been found
			right, destroyed[name] = access.Manage, info.Len
		}
		if err := tx.May(right, name); err != nil {
			return err
		}
	}
	err := operation()
	for name, entries := range destroyed {
		if tx.Tx.Key(name).Type != core.StreamKey {
			tx.audit(name, "", "replaced the stream with a value", "entries", entries)
		}
	}
	tx.s.appended = tx.s.appended || err == nil
	return err
}

// SetString needs Write, or Manage to replace a stream.
func (tx *Tx) SetString(key string, data []byte, opts core.StringOptions) error {
	return tx.replacing(func() error { return tx.Tx.SetString(key, data, opts) }, key)
}

// SetStrings needs what SetString does for each name.
func (tx *Tx) SetStrings(pairs [][]byte, opts core.StringOptions) error {
	names := make([]string, len(pairs)/2)
	for i := range names {
		names[i] = string(pairs[2*i])
	}
	return tx.replacing(func() error { return tx.Tx.SetStrings(pairs, opts) }, names...)
}

// RenameValue needs Read and Write on the value, and what SetString does for the new name. Without Read, a user
// could move a value to a name that they may read.
func (tx *Tx) RenameValue(key, to string) (found bool, err error) {
	err = checkedErr(cmp.Or(tx.May(access.Write, key), tx.May(access.Read, key)), func() error {
		return tx.replacing(func() (err error) {
			found, err = tx.Tx.RenameValue(key, to)
			return err
		}, to)
	})
	return found, err
}

// WriteString needs Write.
func (tx *Tx) WriteString(key string, offset int64, data []byte) (int, error) {
	return stored(tx, tx.May(access.Write, key), func() (int, error) { return tx.Tx.WriteString(key, offset, data) })
}

// SetFields needs Write.
func (tx *Tx) SetFields(key string, pairs [][]byte) (int, error) {
	return stored(tx, tx.May(access.Write, key), func() (int, error) { return tx.Tx.SetFields(key, pairs) })
}

// SetScores needs Write.
func (tx *Tx) SetScores(key string, members []core.Element) error {
	_, err := stored(tx, tx.May(access.Write, key), func() (none struct{}, _ error) { return none, tx.Tx.SetScores(key, members) })
	return err
}

// RemoveElements needs Write.
func (tx *Tx) RemoveElements(key string, t core.KeyType, names [][]byte) (int, error) {
	return checked(tx.May(access.Write, key), func() (int, error) { return tx.Tx.RemoveElements(key, t, names) })
}

// DeleteValue needs Write.
func (tx *Tx) DeleteValue(key string) bool {
	return tx.allowed(access.Write, key) && tx.Tx.DeleteValue(key)
}

// ExpireValue needs Write.
func (tx *Tx) ExpireValue(key string, at int64) bool {
	return tx.allowed(access.Write, key) && tx.Tx.ExpireValue(key, at)
}

// PersistValue needs Write.
func (tx *Tx) PersistValue(key string) bool {
	return tx.allowed(access.Write, key) && tx.Tx.PersistValue(key)
}

// DeleteAllValues is for admins.
func (tx *Tx) DeleteAllValues() {
	if !tx.noteDenial(tx.User().MayAdminister()) {
		return
	}
	for name := range tx.s.waits.streams {
		if tx.s.engine.ValueType(name) != core.NoKey {
			tx.s.waits.wakeWatchers(name, core.ChangedStream)
		}
	}
	if n := tx.ValueTotals().Keys(); n > 0 {
		tx.audit("", "", "deleted all values", "values", n)
	}
	tx.Tx.DeleteAllValues()
}
