// Package powerloss simulates, for tests, a disk that can fail or lose power.
//
// Killing a process cannot reveal a missing sync, because the page cache
// survives it. A [Disk] passes every operation on to a real directory and keeps
// a model of what has been synced, from which it can build at any step the
// directory that a crash would leave. It is for tests, and may import any package.
package powerloss

import (
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/storage/disk"
)

// Kind is a kind of operation.
type Kind string

// The operations that change a disk.
const (
	Mkdir    Kind = "mkdir"
	Create   Kind = "create"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Link     Kind = "link"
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

// Disk is a [disk.FS] for the paths below one directory. It is safe for
// concurrent use, and carries out the operations that change it one at a time.
type Disk struct {
	// OS serves reads and locks, which the model does not track.
	disk.OS
	// Before, if set, is called ahead of each operation. Its error fails the
	// operation. A failed write that would have grown its file is half done. A
	// failed Sync leaves the file's changes visible, but no later Sync stores
	// them, as on Linux.
	//
	// No other operation is under way during the call, so one that blocks stops
	// them all. It may read files and call Kill, CutPower, Used and SetCapacity.
	// Once other goroutines use the disk, change it only with SetBefore.
	Before func(Op) error
	// Buffered makes CreateDirect unsupported. Set it before the disk is used.
	Buffered bool

	root string
	// turn is held through each operation, Before included. It comes before mu.
	turn iolock.Mutex
	// mu guards capacity, reserved and every node. Nodes change only under both locks.
	mu       sync.Mutex
	top      *node
	capacity int64
	reserved int64
}

// New returns a disk of 1 TiB for root, an empty directory given as an absolute path.
func New(root string) *Disk { return &Disk{root: root, top: newDir(), capacity: 1 << 40} }

// Root returns the real directory that holds the disk's files.
func (d *Disk) Root() string { return d.root }

// SetBefore waits for the operation that is under way, and replaces Before.
func (d *Disk) SetBefore(before func(Op) error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.Before = before
}

// Kill fills the empty directory root with what the next process would find if
// this one died now. Everything is there, and what was unsynced still is.
//
// Neither Kill nor CutPower stops d: to keep its user from promising any more,
// have Before fail every later operation.
func (d *Disk) Kill(root string) (*Disk, error) {
	return d.successor(root, func() *node { return d.top.clone(map[*node]*node{}) })
}

// CutPower fills the empty directory root with what a power cut now could
// leave: the bytes and directory entries that were synced, and a random part of
// the rest, regardless of the order in which they were written.
func (d *Disk) CutPower(root string, random *rand.Rand) (*Disk, error) {
	return d.successor(root, func() *node { return d.top.survive(random) })
}

// successor builds a disk like d that holds the given tree.
func (d *Disk) successor(root string, tree func() *node) (*Disk, error) {
	d.mu.Lock()
	next := &Disk{Buffered: d.Buffered, root: root, top: tree(), capacity: d.capacity}
	d.mu.Unlock()
	return next, next.top.writeTo(root)
}

// update changes the model. The caller holds turn.
func (d *Disk) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}
