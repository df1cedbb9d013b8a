// Package raftlog makes a node's data directory into storage for Raft. It holds the write-ahead log, a cache of the
// recent entries, the node's record and the commit index. It also installs a copy of another node's data.
//
// It may import wal, diskwatch and the packages under internal.
package raftlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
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

// HowToReplace is the advice for a node that must not run again.
const HowToReplace = "replace it: empty its data directory, start it, and run `weir cluster remove` and `weir cluster add` for it"

// AdviseReplacing adds HowToReplace to an error about damage.
func AdviseReplacing(damage error) error {
	return fmt.Errorf("%w\nThis is a node of a cluster, so do not repair it but %s", damage, HowToReplace)
}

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

	truncating iolock.Mutex // held while a segment shrinks, and taken after writing

	commitFile commitFile

	mu        sync.Mutex // guards the fields below, and is never held over a file operation
	record    nodefile.Record
	files     replica.Log
	store     checkpoint.Store  // for calls that must not wait for l.writing
	committed uint64            // as in commitFile
	tags      map[uint64]uint64 // by term, as leaders have given them
	layout
}

// Open locks and recovers the data directory of the node with that name.
func Open(dir, node string, opts wal.Options) (_ *Log, err error) {
	watched := diskwatch.New(cmp.Or[disk.FS](opts.Disk.FS, disk.OS{}))
	opts.Disk.FS = watched
	l := &Log{opts: opts, fs: watched, tags: map[uint64]uint64{}}
	l.dir, err = filepath.Abs(dir)
	if err == nil {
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
	err = l.recover(node)
	if errors.Is(err, wal.ErrDamaged) && l.belongsToCluster() {
		err = AdviseReplacing(err)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) belongsToCluster() bool {
	r, err := nodefile.Load(l.fs, l.dir)
	return r.Cluster != "" || errors.Is(err, wal.ErrDamaged)
}

func (l *Log) recover(node string) (err error) {
	// A killed process may have saved the record without syncing it. Recovery deletes files because of what the
	// record says, so the record must be durable first.
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	l.record, err = nodefile.Load(l.fs, l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil {
		return err
	}
	// A record with another name may have been copied from another node, which still uses the ID.
	if l.record.Cluster == "" && l.record.Node != node {
		l.record.ID = rand.Uint64()>>11 | 1 // 53 bits are exact in any reader of JSON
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

// verify reads every byte, since an ordinary start does not read the block files.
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
	found, err := scanLayout(files, l.wal.LastIndex(), l.Record())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files, l.store, l.layout = files, l.wal.Checkpoints(), found
	return err
}

// Reopen recovers the log after a full disk has failed a write or an Install. It finishes an Install that had
// updated the record. Entries that were not synced may be gone. Nobody may be using the log's checkpoints.
func (l *Log) Reopen() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.wal != nil {
		_ = l.wal.Close() // it only repeats the failure
		l.wal = nil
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

// Found starts a new cluster from the directory's data.
func (l *Log) Found(cluster string, members []nodefile.Member) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	// An empty entry makes sure that the other nodes are behind, so that each is sent a copy of the directory.
	if err := errors.Join(l.wal.Append(nil), l.wal.Sync()); err != nil {
		return err
	}
	base := nodefile.Place{Index: l.wal.LastIndex(), Term: 1}
	err := l.Update(func(r *nodefile.Record) {
		r.Cluster, r.Term, r.Base, r.Members = cluster, base.Term, base, nodefile.Members{Index: base.Index, Nodes: members}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.layout = layout{segments: l.files.Segments(), last: base.Index, floor: base.Index, terms: historyThrough(nil, base)}
	return err
}
