package shard

// OnRename has fn called when a stream has just got another name. Its Tx acts for the broker, and it must not call
// Step. Call OnRename from the adapter's Open.
func (tx *Tx) OnRename(fn func(tx *Tx, from, to string)) { tx.s.onRename = append(tx.s.onRename, fn) }

// rename renames a stream without checking any right, and tells the adapters.
func (tx *Tx) rename(from, to string) error {
	if err := tx.Tx.Rename(from, to); err != nil || from == to {
		return err
	}
	for _, fn := range tx.s.onRename {
		tx.As(nil, func() { fn(tx, from, to) })
	}
	return nil
}
