package store

import (
	"fmt"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/manifest"
)

// prepare makes both folders and both copies of the current manifest durable. A manifest
// therefore exists before the first checkpoint writes a file, so block or state files
// without a manifest always mean damage.
func (s *Store) prepare() error {
	for _, folder := range []string{blocksFolder, stateFolder} {
		if err := disk.MkdirAll(s.FS, s.folder(folder)); err != nil {
			return err
		}
	}
	if err := s.commit(s.record, s.manifestPath(), s.twinPath()); err != nil {
		return err
	}
	s.prepared = true
	return nil
}

// commit durably replaces the given copies of the manifest with r. After a crash, each copy
// is either the old one or r. The error matches [disk.Full] only if no copy has changed.
func (l layout) commit(r manifest.Record, paths ...string) (err error) {
	var temps []string
	defer func() {
		if disk.Full(err) {
			// What stays is overwritten by the next commit.
			_ = l.remove(temps...)
		}
	}()
	data := r.Encode()
	for _, path := range paths {
		temps = append(temps, path+tempSuffix)
		if err := disk.WriteFile(l.FS, path+tempSuffix, data); err != nil {
			return err
		}
	}
	if err := l.FS.Rename(temps[0], paths[0]); err != nil {
		return err
	}
	for i := 1; i < len(paths) && err == nil; i++ {
		err = l.FS.Rename(temps[i], paths[i])
	}
	if err == nil {
		err = l.FS.SyncDir(l.Path)
	}
	if disk.Full(err) {
		return fmt.Errorf("the manifest may or may not have been replaced: %s; free some space, then restart", err.Error())
	}
	return err
}
