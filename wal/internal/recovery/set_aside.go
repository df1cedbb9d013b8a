package recovery

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

// setAsideTorn copies the bytes that are about to be cut from the newest segment.
func (d Dir) setAsideTorn(f findings) error {
	torn := f.tail.Data[f.run.Size:]
	saved, err := d.setAside(fmt.Sprintf("%s-%d.torn", filepath.Base(f.tail.Path), f.run.Size), torn)
	if err != nil {
		return err
	}
	d.Logger.Warn("cutting an unfinished write from the end of the log",
		"segment", f.tail.Path, "offset", f.run.Size, "bytes", len(torn),
		"last_index", f.run.Next-1, "saved_as", saved)
	return nil
}

// setAsideLeftovers moves the log library's truncation files to set-aside/. The log has been
// found complete without them, and the library would delete segments if it saw one.
func (d Dir) setAsideLeftovers(names []string) error {
	for _, name := range names {
		path := filepath.Join(d.LogPath(), name)
		data, err := disk.ReadFile(d.FS, path, nil, segment.MaxSize)
		if err != nil {
			return err
		}
		saved, err := d.setAside(name, data)
		if err != nil {
			return err
		}
		d.Logger.Warn("moving a left-over file out of the log", "file", path, "saved_as", saved)
		if err := d.FS.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// setAside durably stores data under name, numbered if that is taken, and
// returns the file's path.
func (d Dir) setAside(name string, data []byte) (string, error) {
	path, err := d.freeAsidePath(name)
	if err != nil {
		return "", err
	}
	if err := disk.WriteFile(d.FS, path, data); err != nil {
		// The original is untouched, and partial copies would pile up on a full disk.
		_ = d.FS.Remove(path)
		return "", err
	}
	return path, d.syncAside()
}

// freeAsidePath returns a free path in set-aside/, which it creates if need be.
func (d Dir) freeAsidePath(name string) (string, error) {
	if err := disk.MkdirAll(d.FS, d.AsidePath()); err != nil {
		return "", err
	}
	taken, err := d.FS.List(d.AsidePath())
	free := name
	for n := 2; slices.Contains(taken, free); n++ {
		free = fmt.Sprintf("%s.%d", name, n)
	}
	return filepath.Join(d.AsidePath(), free), err
}

func (d Dir) syncAside() error {
	if err := d.FS.SyncDir(d.AsidePath()); err != nil {
		return err
	}
	return d.FS.SyncDir(d.Path)
}

// LinkAside durably gives each of paths that exists a second name in set-aside/, and returns those names. It uses
// hard links if it can, so the caller may then unlink or replace the originals, but must not write to them.
func (d Dir) LinkAside(paths []string) (saved []string, err error) {
	for _, path := range paths {
		f, err := d.FS.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			f.Close()
		}
		within := strings.TrimLeft(filepath.ToSlash(strings.TrimPrefix(path, d.Path)), "/")
		to, err := d.freeAsidePath(strings.ReplaceAll(within, "/", "-"))
		if err != nil {
			return nil, err
		}
		if err := disk.LinkOrCopy(d.FS, path, to); err != nil {
			return nil, err
		}
		saved = append(saved, to)
	}
	if len(saved) == 0 {
		return nil, nil
	}
	return saved, d.syncAside()
}
