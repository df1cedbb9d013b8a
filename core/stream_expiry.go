package core

// Expire removes a stream once the time at has passed. If at is not in the future, it removes
// the stream now.
func (tx *Tx) Expire(stream string, at int64) error {
	s := tx.find(stream)
	switch {
	case s == nil:
		return ErrNoStream
	case at <= tx.now:
		tx.removeStream(s)
	default:
		tx.in(s).do(setExpiry, uint64(at))
	}
	return nil
}

// Persist takes away a stream's expiry, and reports whether it had one.
func (tx *Tx) Persist(stream string) bool {
	s := tx.find(stream)
	if s == nil || s.expiresAt == 0 {
		return false
	}
	tx.in(s).do(setExpiry, 0)
	return true
}
