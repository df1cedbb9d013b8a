package checkpoint

import "errors"

// The errors for any file of a data directory. Package wal exports and documents them.
var (
	ErrDamaged     = errors.New("data directory is damaged")
	ErrNewerFormat = errors.New("data directory has a newer format")
)
