package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/weirmq/weir/internal/iolock"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// The file COMMITTED names an entry that is committed, and durable in this log. It lies within
// one sector and is overwritten in place. Integers are little-endian.
//
//	8 bytes  the node's ID, so that the file means nothing once CLUSTER has been deleted
//	8 bytes  the entry's index
//	4 bytes  CRC-32C of the 16 bytes before
const (
	committedName = "COMMITTED"
	committedSize = 20
)

// commitFile is the open file COMMITTED.
type commitFile struct {
	file disk.File // nil until the log is open

	mu       iolock.Mutex // held over a write, and not over a sync
	unsynced bool
}

func encodeCommitted(id, index uint64) []byte {
	data := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(make([]byte, 0, committedSize), id), index)
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

// openCommitted reads the file, and makes it if there is none for this node.
func (l *Log) openCommitted() error {
	path := filepath.Join(l.dir, committedName)
	data, err := disk.ReadFile(l.fs, path, nil, committedSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, disk.ErrTooLarge) {
		return err
	}
	var id, index uint64
	if len(data) == committedSize {
		id, index = binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
	}
	sound := string(data) == string(encodeCommitted(id, index))
	if !sound && !errors.Is(err, fs.ErrNotExist) && l.opts.Logger != nil {
		l.opts.Logger.Warn("replacing a damaged file; the node learns again from the leader what is committed", "file", path)
	}
	if sound && id == l.record.ID {
		l.committed = index
	} else if err := disk.Replace(l.fs, path, encodeCommitted(l.record.ID, 0)); err != nil {
		return err
	}
	l.commitFile.file, err = l.fs.Edit(path)
	return err
}

// Committed returns the latest entry given to NoteCommitted, in this run or an earlier one.
// Its term is 0 if the history does not reach back to it.
func (l *Log) Committed() nodefile.Place {
	l.mu.Lock()
	defer l.mu.Unlock()
	term, _ := l.terms.At(l.committed)
	return nodefile.Place{Index: l.committed, Term: term.Term}
}

// NoteCommitted records that an entry which is durable here is committed. The record survives
// the death of the process at once, and a power cut after SyncCommitted.
func (l *Log) NoteCommitted(index uint64) error {
	f := &l.commitFile
	f.mu.Lock()
	defer f.mu.Unlock()
	if index <= l.Committed().Index {
		return nil
	}
	if _, err := f.file.WriteAt(encodeCommitted(l.Record().ID, index), 0); err != nil {
		return fmt.Errorf("writing the file %s in %s: %w", committedName, l.dir, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed, f.unsynced = index, true
	return nil
}

// SyncCommitted does not touch the disk if nothing has been noted since the last call.
func (l *Log) SyncCommitted() error {
	f := &l.commitFile
	f.mu.Lock()
	unsynced := f.unsynced
	f.unsynced = false
	f.mu.Unlock()
	if !unsynced {
		return nil
	}
	return f.file.Sync()
}
