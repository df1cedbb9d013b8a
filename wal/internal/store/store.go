// Package store reads and writes a data directory's checkpoints. A checkpoint consists of
// block files and state files, whose bytes never change, and a manifest that lists them.
//
// Two rules make a crash harmless. A file is durable before any manifest lists it. A listed
// file is not removed or truncated until both copies of a later manifest are durable.
//
// Of Weir's packages, it may import internal/storage and the other packages in wal/internal.
package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/manifest"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/section"
	"github.com/weirmq/weir/wal/internal/segment"
)

var errClosed = errors.New("the data directory is closed")

// Store implements [checkpoint.Store], except for the methods that also need the log.
// Package wal adds those.
type Store struct {
	layout
	record manifest.Record // the durable one
	// recordMu must be held to replace record, and to read it from another goroutine.
	recordMu sync.Mutex
	// states holds a good copy of each of the record's state files.
	states []frame.File
	// partialMerges counts the merges that have kept the first state file, since the Store was opened.
	partialMerges int
	// prepared says that the manifest, its twin and both folders are durable.
	prepared bool
	err      error // the first final failure
	closed   atomic.Bool
	reads    chan struct{} // has an item for each block that is being read
	open     openBlocks
}

// newStore returns a Store that has no checkpoint yet.
func newStore(dir recovery.Dir, id segment.LogID) *Store {
	return &Store{layout: layout{Dir: dir, id: id}, record: manifest.Record{LogID: id}, reads: make(chan struct{}, maxReads)}
}

// setRecord makes r the current record. State files are then read from their first copies.
func (s *Store) setRecord(r manifest.Record) {
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	s.record, s.states = r, nil
	for _, f := range r.States {
		s.states = append(s.states, s.stateFile(f))
	}
}

// Manifest implements [checkpoint.Store].
func (s *Store) Manifest() checkpoint.Manifest {
	m := s.record.Manifest
	m.Files = slices.Clone(m.Files)
	return m
}

// Sections implements [checkpoint.Store].
func (s *Store) Sections(restore func(key, value []byte) error) error {
	return section.Merge(s.FS, s.states, nil, func(put checkpoint.Section) error { return restore(put.Key, put.Value) })
}

// CheckFile implements [checkpoint.Store].
func (s *Store) CheckFile(number uint64) error {
	f, ok := find(s.record.Files, number)
	if !ok {
		return fmt.Errorf("block file %d is not part of the checkpoint", number)
	}
	return s.blockFile(f).Check(s.FS)
}

// Remove implements [checkpoint.Store]. A file that is already gone is no error.
func (s *Store) Remove(number uint64) error {
	if err := s.writable(); err != nil {
		return err
	}
	if _, ok := find(s.record.Files, number); ok {
		return fmt.Errorf("block file %d is still part of the checkpoint", number)
	}
	s.open.closeAll() // an open file would keep its space
	return s.remove(s.blockPath(number))
}

// FreeSpace implements [checkpoint.Store].
func (s *Store) FreeSpace() (int64, error) { return s.FS.FreeSpace(s.Path) }

// Close makes every later Write and Remove fail. It may be called on any goroutine.
func (s *Store) Close() {
	s.closed.Store(true)
	s.open.closeAll()
}

func (s *Store) writable() error {
	if s.closed.Load() {
		return errClosed
	}
	return s.err
}
