// Package raftlog is a node's data directory as Raft's storage: the write-ahead log
// with its recent entries in memory, and the node's record.
package raftlog

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/cluster/internal/diskwatch"
	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// Replacing says how to mend a node that must not run.
const Replacing = "replace it: empty its data directory, start it, and run `weir cluster remove` and `weir cluster add` for it"

// Log is safe for concurrent use.
type Log struct {
	dir  string
	opts wal.Options
	fs   *diskwatch.FS
	lock io.Closer // held even while the write-ahead log is closed

	saving iolock.Mutex // held while the record is replaced

	// writing guards the write-ahead log, and is taken before mu.
	writing iolock.Mutex
	wal     *wal.Log // nil while it is closed

	cutting iolock.Mutex // held while a segment shrinks, and taken after writing

	commitFile commitFile

	mu        sync.Mutex // guards the fields below, and is never held over a file operation
	record    nodefile.Record
	files     replica.Log
	store     checkpoint.Store  // that of files, for calls that must not wait for writing
	committed uint64            // as in commitFile
	tags      map[uint64]uint64 // by term, as leaders have given them
	shape
}

// Open locks and recovers the data directory of the node with that name.
func Open(dir, node string, opts wal.Options) (_ *Log, err error) {
	if opts.Disk.FS == nil {
		opts.Disk.FS = disk.OS{}
	}
	watched := diskwatch.New(opts.Disk.FS)
	opts.Disk.FS = watched
	l := &Log{opts: opts, fs: watched, tags: map[uint64]uint64{}}
	if l.dir, err = filepath.Abs(dir); err == nil {
		err = disk.MkdirAll(l.fs, l.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("creating data directory %s: %w; create it or change data_dir", dir, err)
	}
	var free bool
	if l.lock, free, err = l.fs.Lock(filepath.Join(l.dir, nodefile.Name+".lock")); err != nil {
		return nil, err
	} else if !free {
		return nil, fmt.Errorf("%w: another node runs on %s; give each its own data_dir", wal.ErrLocked, l.dir)
	}
	if err = l.recover(node); errors.Is(err, wal.ErrDamaged) && l.fileIsThere() {
		err = fmt.Errorf("%w\nThis is a node of a cluster, so do not repair it but %s", err, Replacing)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) fileIsThere() bool {
	r, err := nodefile.Load(l.fs, l.dir)
	return r.Cluster != "" || errors.Is(err, wal.ErrDamaged)
}

func (l *Log) recover(node string) (err error) {
	// A killed process may have only begun to save the record, by which files are about to be deleted.
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if l.record, err = nodefile.Load(l.fs, l.dir); errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil {
		return err
	}
	// Under another name, it may be a copy of a directory whose node has that ID.
	if l.record.Cluster == "" && l.record.Node != node {
		var random [8]byte
		rand.Read(random[:])
		l.record.ID = binary.LittleEndian.Uint64(random[:])>>11 | 1 // exact in any reader of JSON
	}
	switch r := l.record; {
	case r.Cluster != "" && r.Node != node:
		return fmt.Errorf("%s is the data of node %q, not of %q; check data_dir and cluster.node", l.dir, r.Node, node)
	case r.Barred != "":
		return errors.New(r.Barred)
	case r.Installing:
		err = l.finishInstall()
	case r.Damage != "":
		err = l.verify()
	}
	if err == nil {
		err = l.openLog()
	}
	if err == nil {
		err = l.openCommitted()
	}
	if committed := max(l.record.Base.Index, l.record.Members.Index, l.committed); err == nil && l.last < committed {
		err = fmt.Errorf("%w: the log in %s ends at entry %d, and it had committed entries through %d", wal.ErrDamaged, l.dir, l.last, committed)
	}
	if err == nil {
		err = l.Discard()
	}
	if err != nil || l.record.Node == node && l.record.Damage == "" && l.record.Version == checkpoint.FormatVersion {
		return err
	}
	return l.Update(func(r *nodefile.Record) { r.Node, r.Damage = node, "" })
}

// verify reads every byte, since a start alone does not read the blocks.
func (l *Log) verify() error {
	found, err := wal.Examine(l.dir, l.opts)
	if err != nil {
		return err
	}
	if damage := found.Damage; len(damage) > 0 {
		err = fmt.Errorf("%w: %s: %s", wal.ErrDamaged, damage[0].Path, damage[0].Problem)
	}
	return errors.Join(err, found.Close())
}

// openLog is called with l.writing held, or before anybody else has l.
func (l *Log) openLog() (err error) {
	if l.wal, err = wal.Open(l.dir, l.opts); err != nil {
		return err
	}
	files := l.wal.Replicated()
	found, err := survey(files, l.wal.LastIndex(), l.Record())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files, l.store, l.shape = files, l.wal.Checkpoints(), found
	return err
}

// Reopen recovers the log after a write that failed for want of room, and finishes an Install that did.
// Entries that were not synced may be gone. Nobody may be using its checkpoints.
func (l *Log) Reopen() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.wal != nil {
		_, l.wal = l.wal.Close(), nil // which repeats the failure
	}
	if l.Record().Installing {
		if err := l.finishInstall(); err != nil {
			return err
		}
	}
	return l.openLog()
}

// Stalled reports whether the disk has left an operation unanswered for too long.
func (l *Log) Stalled() bool { return l.fs.Stalled(time.Now()) }

// FreeSpace returns the bytes that the disk can still take, or the greatest number if the system cannot tell.
func (l *Log) FreeSpace() int64 {
	free, err := l.fs.FreeSpace(l.dir)
	if err != nil {
		return math.MaxInt64
	}
	return free
}

// Unreserve frees up to that much of the disk space that is held for the log.
func (l *Log) Unreserve(bytes int64) {
	l.mu.Lock()
	store := l.store
	l.mu.Unlock()
	store.Unreserve(bytes, 0)
}

// Close syncs the log and unlocks the directory.
func (l *Log) Close() (err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.wal != nil {
		err, l.wal = l.wal.Close(), nil
	}
	if file := l.commitFile.file; file != nil {
		err = errors.Join(err, l.SyncCommitted(), file.Close())
	}
	return errors.Join(err, l.lock.Close())
}

// Record returns the node's record, as it is on the disk.
func (l *Log) Record() nodefile.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

// Update durably changes the record.
func (l *Log) Update(change func(*nodefile.Record)) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	r := l.Record()
	change(&r)
	if err := nodefile.Save(l.fs, l.dir, r); err != nil {
		return fmt.Errorf("saving the file %s in %s: %w", nodefile.Name, l.dir, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record = r
	return nil
}

// Found makes all that the directory holds the start of a new cluster.
func (l *Log) Found(cluster string, members []nodefile.Member) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	// The others then lack something, and so are sent a copy of the directory.
	if err := errors.Join(l.wal.Append(nil), l.wal.Sync()); err != nil {
		return err
	}
	base := nodefile.Place{Index: l.wal.LastIndex(), Term: 1}
	err := l.Update(func(r *nodefile.Record) {
		r.Cluster, r.Term, r.Base, r.Members = cluster, base.Term, base, nodefile.Members{Index: base.Index, Nodes: members}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shape = shape{segments: l.files.Segments(), last: base.Index, floor: base.Index, terms: historyThrough(nil, base)}
	return err
}
