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

// read goes to the disk each time if f is nil.
func (f *Files) read(path Path) ([]byte, error) {
	if f == nil {
		return os.ReadFile(string(path))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if text, kept := f.contents[path]; kept {
		return text, nil
	}
	text, err := os.ReadFile(string(path))
	if err == nil {
		f.contents[path] = text
	}
	return text, err
}
