package store

import (
	"errors"
	"io"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/manifest"
)

// View describes one checkpoint. Later checkpoints do not change it.
type View struct {
	layout
	record manifest.Record
}

// View returns the durable checkpoint. It calls pin with the checkpoint's files before the
// Store can remove any of them. It may be called on any goroutine, and does no I/O.
func (s *Store) View(pin func(paths ...string)) View {
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	pin(s.statePaths(s.record.States...)...)
	for _, f := range s.record.Files {
		pin(s.blockPath(f.Number))
	}
	return View{s.layout, s.record}
}

// Index returns the last log entry that the checkpoint holds.
func (v View) Index() uint64 { return v.record.Index }

// Size returns the bytes in the block and state files, twins included.
func (v View) Size() (size int64) {
	for _, f := range v.record.Files {
		size += f.Size
	}
	for _, f := range v.record.States {
		size += 2 * f.Size
	}
	return size
}

// Copy gives put each file of the checkpoint, under its path.
func (v View) Copy(put checkpoint.PutFile) error {
	if v.record.Generation == 0 {
		return nil
	}
	data := v.record.Encode()
	for _, path := range []string{v.manifestPath(), v.twinPath()} {
		if err := put.Bytes(path, data); err != nil {
			return err
		}
	}
	for _, f := range v.record.States {
		if err := v.copyState(v.stateFile(f), put); err != nil {
			return err
		}
	}
	for _, f := range v.record.Files {
		if err := v.copyAs(v.blockPath(f.Number), v.blockFile(f), put); err != nil {
			return err
		}
	}
	return nil
}

// copyState writes both copies of a state file from one that is intact. It puts the intact
// one last, because put may unpin a file once it has been copied.
func (v View) copyState(good frame.File, put checkpoint.PutFile) error {
	other := twinOf(good)
	if err := good.Check(v.FS); errors.Is(err, fault.ErrDamaged) && other.Check(v.FS) == nil {
		v.Logger.Error("a state file is damaged, so the backup takes its twin", "error", err)
		good, other = other, good
	} else if err != nil {
		return err
	}
	if err := v.copyAs(other.Path, good, put); err != nil {
		return err
	}
	return v.copyAs(good.Path, good, put)
}

func (v View) copyAs(path string, f frame.File, put checkpoint.PutFile) error {
	return put(path, f.Size, func(w io.Writer) error { return f.Copy(v.FS, w) })
}
