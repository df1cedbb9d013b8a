package recovery

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/weirmq/weir/internal/storage/disk"
)

// Keep durably gives each of paths that exists a second name in set-aside/, and
// returns those. It takes no space where the file system has hard links, so the
// caller may then unlink or replace the originals, but not write to them.
func (d Dir) Keep(paths []string) (saved []string, err error) {
	for _, path := range paths {
		f, err := d.FS.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			f.Close()
		}
		within := strings.TrimLeft(filepath.ToSlash(strings.TrimPrefix(path, d.Path)), "/")
		to, err := d.asideName(strings.ReplaceAll(within, "/", "-"))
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
