package checkpoint

import "io"

// PutFile takes one file of a copy of a data directory, named from within it with
// slashes. It calls write once, which writes size bytes or fails.
type PutFile func(name string, size int64, write func(io.Writer) error) error

// Snapshot is a checkpoint and the log after it, as they were at one moment. Its
// files stay on the disk until they have been copied, or until Release or the
// closing of the log. It is safe for concurrent use.
type Snapshot interface {
	// Size returns about how many bytes Copy yields.
	Size() int64
	// Copy yields the files of a data directory that was stopped cleanly at that
	// moment. It checks every byte, and may be called once.
	Copy(put PutFile) error
	// Hoarding reports whether it keeps a file that would otherwise be gone.
	Hoarding() bool
	// Release may be called more than once. A Copy that is under way may then fail.
	Release()
}
