package raftlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// Installing a copy of another node's data has three steps, and is safe against a crash at any point:
//
//  1. Receive stores the whole copy in the folder incoming. The node's own data is still the valid one.
//  2. Install sets Installing in the record. From then on the copy is the valid one.
//  3. finishInstall links the copy into place and clears Installing. After a crash, the next start repeats this step.

var (
	dataFolders = []string{"log", "blocks", "state"}
	dataFiles   = []string{"MANIFEST", "MANIFEST.twin", "LOGSTATE"}
)

func (l *Log) incoming() string { return filepath.Join(l.dir, "incoming") }

// Receive stores an archive for Install, without the entries after index. It first calls admit with the archive's
// approximate size, and gives up if admit fails. Calls of Receive, Install and Discard must not overlap.
func (l *Log) Receive(archive io.Reader, index uint64, admit func(size int64) error) error {
	if err := l.Discard(); err != nil {
		return err
	}
	dir := l.incoming()
	if err := l.makeFolders(dir); err != nil {
		return err
	}
	var refusal error
	err := backup.Read(archive, func(size int64) { refusal = admit(size) }, func(name string, contents io.Reader) error {
		if refusal != nil {
			return refusal
		}
		return disk.WriteFrom(l.fs, filepath.Join(dir, filepath.FromSlash(name)), contents)
	})
	if err == nil {
		err = errors.Join(l.syncFolders(dir), l.fs.SyncDir(l.dir))
	}
	if err != nil {
		return err
	}
	log, err := wal.Open(dir, l.opts)
	if err != nil {
		return err
	}
	if last, held := log.LastIndex(), log.Checkpoints().Manifest().Index; index < held || index > last {
		err = fmt.Errorf("the copy should reach entry %d, but has a checkpoint at %d and a log through %d", index, held, last)
	} else {
		err = log.Replicated().TruncateAfter(index)
	}
	return errors.Join(err, log.Close())
}

// Install replaces the node's data with what was received. Nobody may be using its checkpoints.
// After a failure and Reopen, the base in the record shows whether it took effect.
func (l *Log) Install(base nodefile.Place, members nodefile.Members, history nodefile.History) error {
	return l.write(func() (err error) {
		err, l.wal = l.wal.Close(), nil
		if err == nil {
			err = l.Update(func(r *nodefile.Record) {
				r.Base, r.Members, r.History, r.Installing = base, members, history.Through(base.Index).Latest(), true
			})
		}
		if err == nil {
			err = l.finishInstall()
		}
		if err == nil {
			err = l.openLog()
		}
		return err
	})
}

func (l *Log) finishInstall() error {
	// A disk without hard links needs room for the copy twice, so the old data goes first.
	if err := errors.Join(l.empty(l.dir), l.makeFolders(l.dir), l.syncFolders(l.dir)); err != nil {
		return err
	}
	names, err := l.dataIn(l.incoming())
	for i := 0; i < len(names) && err == nil; i++ {
		err = disk.LinkOrCopy(l.fs, filepath.Join(l.incoming(), names[i]), filepath.Join(l.dir, names[i]))
	}
	if err == nil {
		err = l.syncFolders(l.dir)
	}
	if err != nil {
		return fmt.Errorf("installing the leader's checkpoint in %s: %w", l.dir, err)
	}
	if err := l.Update(func(r *nodefile.Record) { r.Installing = false }); err != nil {
		return err
	}
	return l.Discard()
}

// Discard frees the space of a copy that has been installed, or is not going to be.
func (l *Log) Discard() error {
	if l.Record().Installing {
		return errors.New("a copy is half installed")
	}
	if names, _ := l.dataIn(l.incoming()); len(names) == 0 { // if the folder cannot be listed, Receive fails too
		return nil
	}
	return errors.Join(l.empty(l.incoming()), l.syncFolders(l.incoming()))
}

// dataIn lists the files of the log and the checkpoint, as paths relative to dir.
func (l *Log) dataIn(dir string) (names []string, _ error) {
	for _, folder := range dataFolders {
		within, err := l.fs.List(filepath.Join(dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, name := range within {
			names = append(names, filepath.Join(folder, name))
		}
	}
	for _, name := range dataFiles {
		if f, err := l.fs.Open(filepath.Join(dir, name)); err == nil {
			_ = f.Close() // it was only opened
			names = append(names, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return names, nil
}

func (l *Log) empty(dir string) error {
	names, err := l.dataIn(dir)
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.fs.Remove(filepath.Join(dir, names[i]))
	}
	return err
}

func (l *Log) makeFolders(dir string) (err error) {
	for _, folder := range dataFolders {
		err = errors.Join(err, disk.MkdirAll(l.fs, filepath.Join(dir, folder)))
	}
	return err
}

// syncFolders skips a folder that is missing after a crash.
func (l *Log) syncFolders(dir string) (err error) {
	for _, folder := range dataFolders {
		if failed := l.fs.SyncDir(filepath.Join(dir, folder)); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return errors.Join(err, l.fs.SyncDir(dir))
}
