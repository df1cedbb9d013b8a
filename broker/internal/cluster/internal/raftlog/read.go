package raftlog

import (
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/replica"
)

// Bounds returns the entry before the first that Raft may ask for, and the last.
func (l *Log) Bounds() (floor, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.floor, l.last
}

// Settled returns the latest entry that the directory shows to be committed, or 0. That is at
// least the last change of members but one, since a leader makes none before the previous is committed.
func (l *Log) Settled() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.settled, l.committed)
}

// Term is that of [raft.Storage].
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

// Read returns the entry from, and some or all of those after it through the entry to.
// They must be in the log and stay there, unless they are dropped from its front: the
// error is then [raft.ErrCompacted]. Their data must not be changed.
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
		// A file that shrinks while it is read looks damaged.
		l.cutting.Lock()
		entries, err = files.ReadSegment(first, last)
		l.cutting.Unlock()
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
