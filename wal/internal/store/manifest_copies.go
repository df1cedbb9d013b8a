package store

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/manifest"
)

// manifestCopy is the manifest or its twin, as it was found.
type manifestCopy struct {
	manifest.Record
	path    string
	present bool
	damage  error // nil if Record is intact
}

// contents holds both copies of the manifest, and the names of the block and state files.
type contents struct {
	listing
	primary, twin manifestCopy
}

// readContents reads both copies of the manifest and lists the folders. Of the errors of
// package fault, it returns only that of a newer format.
func (l layout) readContents() (c contents, err error) {
	names, err := l.FS.List(l.Path)
	if err != nil {
		return c, err
	}
	c.primary.path, c.twin.path = l.manifestPath(), l.twinPath()
	for _, m := range []*manifestCopy{&c.primary, &c.twin} {
		m.present = slices.Contains(names, filepath.Base(m.path))
		if m.Record, m.damage = manifest.Load(l.FS, m.path); m.damage != nil && !errors.Is(m.damage, fault.ErrDamaged) {
			return c, m.damage
		}
	}
	if c.listing, err = l.list(); err != nil {
		return c, err
	}
	for _, f := range c.files {
		// The header of a listed block file is checked later.
		if f.magic != frame.Blocks || !f.listedIn(c.primary.Record) {
			if err := frame.CheckVersion(l.FS, f.path, f.magic); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// hasCheckpoint reports whether there is any sign of a checkpoint. A twin of the initial
// empty manifest does not count, because a power cut can leave that file on its own.
func (c contents) hasCheckpoint() bool {
	return c.primary.present || len(c.files) > 0 || c.twin.present && (c.twin.damage != nil || c.twin.Generation > 0)
}

func (m manifestCopy) holds(r manifest.Record) bool {
	return m.damage == nil && bytes.Equal(m.Encode(), r.Encode())
}

// checkAgainst compares m with r, the manifest in use, and returns m's damage. A difference
// that an interrupted commit can cause is not damage.
func (m manifestCopy) checkAgainst(r manifest.Record) error {
	switch {
	case !m.present && r.Generation == 0:
		return nil
	case m.damage != nil:
		return m.damage
	case m.LogID != r.LogID:
		return fault.Damaged(m.path, "the file belongs to another log")
	case m.holds(r), m.Generation+1 == r.Generation, m.Generation == r.Generation+1:
		return nil
	}
	return m.mismatch(r)
}

func (m manifestCopy) mismatch(r manifest.Record) error {
	return fault.Damaged(m.path, "the file describes checkpoint %d and does not agree with the other copy, of checkpoint %d",
		m.Generation, r.Generation)
}

// twinLead returns by how many checkpoints an intact twin is ahead of an intact primary.
func (c contents) twinLead() uint64 {
	if c.primary.damage != nil || c.twin.damage != nil || c.twin.LogID != c.primary.LogID {
		return 0
	}
	return max(c.twin.Generation, c.primary.Generation) - c.primary.Generation
}
