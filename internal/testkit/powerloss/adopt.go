package powerloss

import (
	"os"
	"path/filepath"
)

// Adopt is New for a directory that has files, which count as synced.
func Adopt(root string) (*Disk, error) {
	d := New(root)
	return d, d.top.readFrom(root)
}

// readFrom fills an empty directory with the tree at a real path.
func (n *node) readFrom(path string) error {
	entries, err := os.ReadDir(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		name, child := entries[i].Name(), newDir()
		if entries[i].IsDir() {
			err = child.readFrom(filepath.Join(path, name))
		} else {
			child = &node{}
			child.visible.data, err = os.ReadFile(filepath.Join(path, name))
			child.durable = child.visible.clone()
		}
		n.visible.entries[name], n.durable.entries[name] = child, child
	}
	return err
}
