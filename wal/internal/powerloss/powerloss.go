// Package powerloss simulates, for tests, a disk that can fail or lose power.
//
// Killing a process cannot reveal a missing sync, because the page cache
// survives it. A [Disk] passes every operation on to a real directory and keeps
// a model of what has been synced, from which it can build at any step the
// directory that a crash would leave.
package powerloss

import (
	"errors"
	"math/rand/v2"

	"github.com/weirmq/weir/wal/internal/disk"
)

// Kind is a kind of operation.
type Kind string

// The operations that change a disk.
const (
	Mkdir    Kind = "mkdir"
	Create   Kind = "create"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	Sync     Kind = "sync"
	SyncDir  Kind = "syncdir"
)

// Op is an operation that is about to happen.
type Op struct {
	Kind Kind
	// Path is relative to the disk's root, with forward slashes.
	Path string
	// InLibrary marks the steps that the log library takes by itself in a roll.
	InLibrary bool
}

// ErrSkip is what Disk.Before returns to make a Sync or SyncDir report success
// without doing anything.
var ErrSkip = errors.New("skip this sync")

// Disk is a [disk.FS] for the paths below one directory. It is not safe for
// concurrent use.
type Disk struct {
	// OS serves reads and locks, which the model does not track.
	disk.OS
	// Before, if set, is called ahead of each operation, and may call Kill or
	// CutPower. Its error fails the operation. A failed write that would have
	// grown its file is half done. A failed Sync leaves the file's changes
	// visible, but no later Sync stores them, as on Linux.
	Before func(Op) error

	root string
	top  *node
}

// New returns a disk for root, an empty directory given as an absolute path.
func New(root string) *Disk { return &Disk{root: root, top: newDir()} }

// Root returns the real directory that holds the disk's files.
func (d *Disk) Root() string { return d.root }

// Kill fills the empty directory root with what the next process would find if
// this one died now. Everything is there, and what was unsynced still is.
func (d *Disk) Kill(root string) (*Disk, error) {
	next := &Disk{root: root, top: d.top.clone(map[*node]*node{})}
	return next, next.top.writeTo(root)
}

// CutPower fills the empty directory root with what a power cut now could
// leave: the bytes and directory entries that were synced, and a random part of
// the rest, regardless of the order in which they were written.
func (d *Disk) CutPower(root string, random *rand.Rand) (*Disk, error) {
	next := &Disk{root: root, top: d.top.survive(random)}
	return next, next.top.writeTo(root)
}
