package store

import (
	"cmp"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/section"
)

const (
	// maxStates is the most state files that there are while the disk has room.
	maxStates = 16
	// maxStatesWhenFull bounds the files that a merge holds open.
	maxStatesWhenFull = 256
	// smallStateBytes is the size up to which later state files are not worth merging.
	smallStateBytes = 1 << 20
)

// mergeDue reports whether this checkpoint should merge its changes with all the state
// files. On a nearly full disk the merge is put off, so that it cannot block the checkpoint
// that would free space.
func (s *Store) mergeDue(changeBytes int64) bool {
	if len(s.states) == 0 || len(s.states) >= maxStatesWhenFull {
		return true
	}
	base := s.states[0].Size
	later := s.stateBytes() - base + changeBytes
	if len(s.states) < maxStates && later <= max(base, smallStateBytes) {
		return false
	}
	free, err := s.FreeSpace()
	return err != nil || free > 2*(base+later)+smallStateBytes
}

func (s *Store) stateBytes() (size int64) {
	for _, f := range s.states {
		size += f.Size
	}
	return size
}

// switchToTwins makes the store read the twin of each damaged state file from now on. It
// reports whether it switched any.
func (s *Store) switchToTwins() (switched bool) {
	for i, f := range s.states {
		if err := f.Check(s.FS); err != nil && twinOf(f).Check(s.FS) == nil {
			s.Logger.Error("a state file is damaged, so the checkpoint replaces it from its twin", "error", err)
			s.states[i], switched = twinOf(f), true
		}
	}
	return switched
}

// writeState makes a state file and its twin durable, and returns their size.
// They hold changes or, with merge, the whole state after them.
func (s *Store) writeState(number uint64, changes *checkpoint.Sections, changeBytes int64, merge bool) (size int64, err error) {
	if merge {
		changeBytes += s.stateBytes()
	}
	file := s.stateFile(checkpoint.File{Number: number})
	w, err := frame.Create(s.FS, file.Identity, changeBytes, file.Path, twinOf(file).Path)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, w.Close()) }()
	packer := &section.Packer{To: w}
	if merge {
		err = section.Merge(s.FS, s.states, changes, packer.Add)
	} else {
		err = packer.AddAll(changes)
	}
	if err != nil {
		return 0, err
	}
	if err := packer.Flush(); err != nil {
		return 0, err
	}
	if err := w.Finish(); err != nil {
		return 0, err
	}
	return w.Size(), s.FS.SyncDir(s.folder(stateFolder))
}
