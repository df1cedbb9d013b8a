package powerloss

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/weirmq/weir/internal/storage/disk"
)

// Mkdir implements [disk.FS].
func (d *Disk) Mkdir(path string) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.before(Op{Kind: Mkdir, Path: path}); err != nil {
		return err
	}
	if err := d.OS.Mkdir(path); err != nil {
		return err
	}
	d.link(path, newDir())
	return nil
}

// Create implements [disk.FS].
func (d *Disk) Create(path string) (disk.File, error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.before(Op{Kind: Create, Path: path}); err != nil {
		return nil, err
	}
	f, err := d.OS.Create(path)
	if err != nil {
		return nil, err
	}
	if existing := d.find(path); existing != nil {
		d.update(func() { existing.change(change{offset: 0}) })
	} else {
		d.link(path, &node{})
	}
	return &file{File: f, disk: d, path: path, node: d.find(path)}, nil
}

// CreateDirect implements [disk.FS]. The real file is an ordinary one, but a
// write that is not aligned fails.
func (d *Disk) CreateDirect(path string) (disk.File, error) {
	if d.Buffered {
		return nil, errors.ErrUnsupported
	}
	f, err := d.Create(path)
	if err != nil {
		return nil, err
	}
	return directFile{f}, nil
}

// Link implements [disk.FS].
func (d *Disk) Link(from, to string) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.before(Op{Kind: Link, Path: to}); err != nil {
		return err
	}
	if err := d.OS.Link(from, to); err != nil {
		return err
	}
	d.link(to, d.find(from))
	return nil
}

// Edit implements [disk.FS].
func (d *Disk) Edit(path string) (disk.File, error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	f, err := d.OS.Edit(path)
	if err != nil {
		return nil, err
	}
	return &file{File: f, disk: d, path: path, node: d.find(path)}, nil
}

// Rename implements [disk.FS].
func (d *Disk) Rename(from, to string) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.before(Op{Kind: Rename, Path: to}); err != nil {
		return err
	}
	if err := d.OS.Rename(from, to); err != nil {
		return err
	}
	d.changeDir(from, change{unlink: filepath.Base(from), link: filepath.Base(to), target: d.find(from)})
	return nil
}

// Remove implements [disk.FS].
func (d *Disk) Remove(path string) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.before(Op{Kind: Remove, Path: path}); err != nil {
		return err
	}
	if err := d.OS.Remove(path); err != nil {
		return err
	}
	d.changeDir(path, change{unlink: filepath.Base(path)})
	return nil
}

// SyncDir implements [disk.FS]. Directories above the root count as durable.
func (d *Disk) SyncDir(path string) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	dir := d.find(path)
	if dir == nil {
		_, err := d.List(path)
		return err
	}
	return d.sync(Op{Kind: SyncDir, Path: path}, dir)
}

// sync acts on the model alone, which spares tests the wait for a real disk.
func (d *Disk) sync(op Op, n *node) error {
	err := d.before(op)
	switch {
	case errors.Is(err, ErrSkip):
		return nil
	case err == nil:
		d.update(n.sync)
	case op.Kind == Sync:
		d.update(func() { n.pending = nil })
	}
	return err
}

// before announces op, whose Path is still absolute.
func (d *Disk) before(op Op) error {
	if d.Before == nil {
		return nil
	}
	op.Path = d.relative(op.Path)
	return d.Before(op)
}

func (d *Disk) relative(path string) string {
	if rel, err := filepath.Rel(d.root, path); err == nil {
		return filepath.ToSlash(rel)
	}
	return path
}

// find returns the node that is visible at path, or nil.
func (d *Disk) find(path string) *node {
	n := d.top
	for name := range strings.SplitSeq(d.relative(path), "/") {
		if n != nil && name != "." {
			n = n.visible.entries[name]
		}
	}
	return n
}

func (d *Disk) link(path string, n *node) {
	d.changeDir(path, change{link: filepath.Base(path), target: n})
}

// changeDir changes the directory that holds path.
func (d *Disk) changeDir(path string, ch change) {
	d.update(func() { d.find(filepath.Dir(path)).change(ch) })
}
