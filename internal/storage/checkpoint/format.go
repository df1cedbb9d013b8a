package checkpoint

import (
	"errors"
)

// FormatVersion is the version of everything that Weir stores: log entries, the
// log's state record, the files of a checkpoint, and backups. Weir writes this
// version and reads every version up to it, in any mix.
//
// Raise it when a batch or a section can hold something that an earlier release does
// not know. Every start rewrites the state record before anything else is
// logged, so that release then refuses the directory.
const FormatVersion = 2

// The errors for any file of a data directory. Package wal exports and documents them.
var (
	ErrDamaged     = errors.New("data directory is damaged")
	ErrNewerFormat = errors.New("data directory has a newer format")
)

// Damage is what is wrong with one file.
type Damage struct {
	// Path is absolute. Problem is a clause, such as "the file is missing".
	Path, Problem string
}
