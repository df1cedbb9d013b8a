package config

import (
	"maps"
	"os"
	"slices"
	"sync"
)

// Files keeps the contents of the files that adapters name, such as certificates. An adapter that
// is made again then gets what was accepted, whatever is on the disk by now. It is safe for concurrent use.
type Files struct {
	mu       sync.Mutex // guards contents
	contents map[Path][]byte
}

// KeepingFiles returns a copy of c whose adapters read each file once, and the Files that keeps them.
func (c *Config) KeepingFiles() (*Config, *Files) {
	kept, files := *c, &Files{contents: map[Path][]byte{}}
	kept.Adapters = slices.Clone(c.Adapters)
	for i := range kept.Adapters {
		kept.Adapters[i].files = files
	}
	return &kept, files
}

// Refresh has the files that check reads be read from the disk again. If check fails, the old
// contents stay. No adapter may be made meanwhile but by check.
func (f *Files) Refresh(check func() error) error {
	f.mu.Lock()
	old := f.contents
	f.contents = map[Path][]byte{}
	f.mu.Unlock()
	err := check()
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		maps.Copy(old, f.contents)
	}
	f.contents = old
	return err
}

// ReadFile returns a file that one of the adapter's keys names, which must not be changed. On a node of
// a cluster, where adapters are made again when leadership moves, it is as at the start or the latest reload.
func (a Adapter) ReadFile(path Path) ([]byte, error) {
	if a.files == nil {
		return os.ReadFile(string(path))
	}
	a.files.mu.Lock()
	defer a.files.mu.Unlock()
	if text, kept := a.files.contents[path]; kept {
		return text, nil
	}
	text, err := os.ReadFile(string(path))
	if err == nil {
		a.files.contents[path] = text
	}
	return text, err
}
