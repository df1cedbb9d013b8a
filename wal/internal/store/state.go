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
	// maxPartialMerges is how many merges in a row may leave out the first file.
	maxPartialMerges = 15
	// smallStateBytes is the size up to which later state files are not worth merging.
	smallStateBytes = 1 << 20
)

// statesToKeep returns how many state files stay as they are. This checkpoint merges its changes with the others.
// A first file that is much larger than the rest is rewritten only now and then, to drop what has been deleted from
// it. On a nearly full disk the merge is put off, so that it cannot block the checkpoint that would free space.
func (s *Store) statesToKeep(changeBytes int64) int {
	if len(s.states) == 0 || len(s.states) >= maxStatesWhenFull {
		return 0
	}
	base, later := s.states[0].Size, sizeOf(s.states[1:])+changeBytes
	if len(s.states) < maxStates && later <= max(base, smallStateBytes) {
		return len(s.states)
	}
	keep, merged := 0, base+later
	if base > smallStateBytes && later < base/4 && s.partialMerges < maxPartialMerges {
		keep, merged = 1, later
	}
	if free, err := s.FreeSpace(); err == nil && free <= 2*merged+smallStateBytes {
		return len(s.states)
	}
	return keep
}

func sizeOf(files []frame.File) (size int64) {
	for _, f := range files {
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
// They hold changes, merged with all but the first keep state files.
func (s *Store) writeState(number uint64, changes *checkpoint.Sections, changeBytes int64, keep int) (size int64, err error) {
	file := s.stateFile(checkpoint.File{Number: number})
	w, err := frame.Create(s.FS, file.Identity, changeBytes+sizeOf(s.states[keep:]), file.Path, twinOf(file).Path)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, w.Close()) }()
	packer := &section.Packer{To: w}
	switch keep {
	case 0:
		err = section.Merge(s.FS, s.states, changes, packer.Add)
	case len(s.states):
		err = packer.AddAll(changes)
	default:
		err = section.MergeChanges(s.FS, s.states[keep:], changes, packer.Add)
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
