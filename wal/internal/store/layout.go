package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/manifest"
	"github.com/weirmq/weir/wal/internal/recovery"
	"github.com/weirmq/weir/wal/internal/segment"
)

const (
	blocksFolder = "blocks"
	stateFolder  = "state"
	twinSuffix   = ".twin"
	tempSuffix   = ".new"
)

// layout names the files of one log's checkpoints.
type layout struct {
	recovery.Dir
	id segment.LogID
}

func fileName(number uint64) string { return fmt.Sprintf("%020d", number) }

func (l layout) folder(name string) string { return filepath.Join(l.Path, name) }

func (l layout) manifestPath() string { return filepath.Join(l.Path, "MANIFEST") }

func (l layout) twinPath() string { return l.manifestPath() + twinSuffix }

func (l layout) blockPath(number uint64) string {
	return filepath.Join(l.Path, blocksFolder, fileName(number))
}

func (l layout) blockFile(f checkpoint.File) frame.File {
	id := frame.Identity{Magic: frame.Blocks, LogID: l.id, Number: f.Number}
	return frame.File{Identity: id, Path: l.blockPath(f.Number), Size: f.Size, Shortened: f.Shortened}
}

func (l layout) stateFile(f checkpoint.File) frame.File {
	id := frame.Identity{Magic: frame.State, LogID: l.id, Number: f.Number}
	return frame.File{Identity: id, Path: filepath.Join(l.Path, stateFolder, fileName(f.Number)), Size: f.Size}
}

func twinOf(f frame.File) frame.File {
	f.Path += twinSuffix
	return f
}

// find returns the file with a number from a manifest's list.
func find(files []checkpoint.File, number uint64) (checkpoint.File, bool) {
	i, ok := slices.BinarySearchFunc(files, number, func(f checkpoint.File, n uint64) int { return cmp.Compare(f.Number, n) })
	if !ok {
		return checkpoint.File{}, false
	}
	return files[i], true
}

// stored is a file whose name is that of a block file, a state file or a state file's twin.
type stored struct {
	path   string
	magic  frame.Magic
	number uint64
}

func (f stored) listedIn(r manifest.Record) bool {
	files := r.States
	if f.magic == frame.Blocks {
		files = r.Files
	}
	_, ok := find(files, f.number)
	return ok
}

// listing is the contents of blocks/ and state/. It omits names that Weir does not use.
type listing struct {
	files         []stored
	folderMissing bool
}

func (l layout) list() (found listing, err error) {
	for _, folder := range []string{blocksFolder, stateFolder} {
		names, err := l.FS.List(l.folder(folder))
		if errors.Is(err, fs.ErrNotExist) {
			found.folderMissing = true
		} else if err != nil {
			return listing{}, err
		}
		for _, name := range names {
			magic, digits := frame.Blocks, name
			if folder == stateFolder {
				magic, digits = frame.State, strings.TrimSuffix(name, twinSuffix)
			}
			if number, err := strconv.ParseUint(digits, 10, 64); err == nil && number > 0 && digits == fileName(number) {
				found.files = append(found.files, stored{filepath.Join(l.folder(folder), name), magic, number})
			}
		}
	}
	return found, nil
}

// unlisted returns the paths of the files that r does not name.
func (found listing) unlisted(r manifest.Record) (paths []string) {
	for _, f := range found.files {
		if !f.listedIn(r) {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// remove unlinks those of paths that exist. It syncs nothing: they are files that
// no manifest lists, so any that come back are removed again at start.
func (l layout) remove(paths ...string) error {
	for _, path := range paths {
		if err := l.FS.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
