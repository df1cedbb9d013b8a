package store

import (
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Findings describes a checkpoint that can be opened, though a crash may have left work to finish.
type Findings struct {
	contents
	dir recovery.Dir
}

// Inspect checks the manifest, the whole of each state file, and the header and
// length of each block file. It needs no twin, and writes nothing.
func Inspect(dir recovery.Dir) (Findings, error) {
	l := layout{Dir: dir}
	c, err := l.readContents()
	if err == nil && c.hasCheckpoint() {
		l.id = c.primary.LogID
		err = l.checkPrimaries(c)
	}
	return Findings{contents: c, dir: dir}, err
}

func (l layout) checkPrimaries(c contents) error {
	if c.primary.damage != nil {
		return c.primary.damage
	}
	if c.twinLead() > 1 {
		return c.primary.mismatch(c.twin.Record)
	}
	for _, f := range c.primary.States {
		if err := l.stateFile(f).Check(l.FS); err != nil {
			return err
		}
	}
	for _, f := range c.primary.Files {
		if err := l.blockFile(f).CheckHeader(l.FS); err != nil {
			return err
		}
	}
	return nil
}

// Checkpoint returns what the log must agree with, or nil if there is no manifest.
func (f Findings) Checkpoint() *recovery.Checkpoint {
	if !f.hasCheckpoint() {
		return nil
	}
	return &recovery.Checkpoint{LogID: f.primary.LogID, Index: f.primary.Index}
}

// Open finishes what a crash interrupted. The log with the given ID must have been
// recovered, which syncs the data directory and so makes the manifest durable.
func (f Findings) Open(id segment.LogID) (*Store, error) {
	s := newStore(f.dir, id)
	if !f.hasCheckpoint() {
		return s, nil
	}
	s.setRecord(f.primary.Record)
	s.prepared = !f.folderMissing
	if err := s.updateTwin(f.twin); err != nil {
		return nil, err
	}
	// Both copies of the manifest now agree, so no later start can need the unlisted files.
	if err := s.remove(f.unlisted(s.record)...); err != nil {
		return nil, err
	}
	for _, file := range s.record.Files {
		if !file.Shortened {
			continue
		}
		if err := disk.Truncate(s.FS, s.blockPath(file.Number), file.Size, false); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// updateTwin makes the manifest's twin the same as the manifest.
func (s *Store) updateTwin(twin manifestCopy) error {
	if twin.holds(s.record) {
		return nil
	}
	if twin.checkAgainst(s.record) != nil {
		saved, err := s.LinkAside([]string{twin.path})
		if err != nil {
			return err
		}
		s.Logger.Warn("replacing a damaged or missing twin of the manifest", "file", twin.path, "saved_as", saved)
	}
	return s.commit(s.record, twin.path)
}
