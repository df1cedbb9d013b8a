// Package fault holds the reasons why a data directory is refused, and words
// them with what the operator should do next.
package fault

import (
	"errors"
	"fmt"
)

// The classes of refusal. Package wal exports and documents them.
var (
	ErrLocked      = errors.New("data directory is locked")
	ErrDamaged     = errors.New("data directory is damaged")
	ErrNewerFormat = errors.New("data directory has a newer format")
)

// Locked reports that another process holds dataDir.
func Locked(dataDir string) error {
	return fmt.Errorf("%w: another Weir is using %s; stop it or change data_dir", ErrLocked, dataDir)
}

// Damaged reports what is wrong with the file or folder at path.
func Damaged(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s; nothing was changed: keep a copy of the data directory, "+
		"then restore it from a backup, or change data_dir to start empty",
		ErrDamaged, path, fmt.Sprintf(format, args...))
}

// NewerFormat reports that path is in version found, where known is the newest
// that this build reads.
func NewerFormat(path string, found, known int) error {
	return fmt.Errorf("%w: %s has format version %d and this Weir reads up to %d; "+
		"run the newer Weir that wrote it", ErrNewerFormat, path, found, known)
}
