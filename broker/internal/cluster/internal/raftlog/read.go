package raftlog

import (
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/replica"
)

// Bounds returns the range of entries that Raft may ask for: those above floor, through last.
func (l *Log) Bounds() (floor, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.floor, l.last
}

// KnownCommitted returns the latest entry that the directory shows to be committed, or 0. It is at least the second
// to last change of members, because a leader starts a change only after the previous one is committed.
func (l *Log) KnownCommitted() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.committedChange, l.committed)
}

// Term implements the method of [raft.Storage].
func (l *Log) Term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index < l.floor {
		return 0, raft.ErrCompacted
	} else if index > l.last {
		return 0, raft.ErrUnavailable
	}
	t, _ := l.terms.At(index)
	return t.Term, nil
}

// Recent is Read without the disk. It returns nil unless the entries are in memory.
func (l *Log) Recent(from, to uint64) []replica.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.recent) == 0 || from < l.recent[0].Index {
		return nil
	}
	first := l.recent[0].Index
	return slices.Clone(l.recent[from-first : to+1-first])
}

// Read returns at least one entry, starting at the index from and ending no later than to. The entries must have
// been appended, and must not be replaced during the call. If they have been dropped, the error is
// [raft.ErrCompacted]. Their Data must not be changed.
func (l *Log) Read(from, to uint64) ([]replica.Entry, error) {
	if entries := l.Recent(from, to); entries != nil {
		return entries, nil
	}
	l.mu.Lock()
	i := l.segmentOf(from)
	if i < 0 {
		l.mu.Unlock()
		return nil, raft.ErrCompacted
	}
	files, first, last := l.files, l.segments[i], min(to, l.endOf(i))
	l.mu.Unlock()

	entries, err := files.ReadSegment(first, last)
	if err != nil {
		// A file that shrinks while it is read looks damaged, so read again while no truncation can run.
		l.truncating.Lock()
		entries, err = files.ReadSegment(first, last)
		l.truncating.Unlock()
	}
	if err == nil {
		return entries[from-first:], nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.segmentOf(from) < 0 {
		err = raft.ErrCompacted
	}
	return nil, err
}
