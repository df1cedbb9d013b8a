// Package slowdisk is, for tests, a real disk whose block files can be made to
// wait, and whose free space can be set. It is for tests, and may import any package.
package slowdisk

import (
	"path/filepath"
	"sync/atomic"

	"github.com/weirmq/weir/internal/storage/disk"
)

// Disk is a [disk.FS]. The zero value delays nothing.
type Disk struct {
	disk.OS
	// Reads delays reading from block files, and Writes creating one.
	Reads, Writes Gate
	// Free, unless it is 0, is reported as the free space.
	Free atomic.Int64
}

// Gate is open until it is shut.
type Gate struct {
	shut    atomic.Pointer[chan struct{}]
	waiting atomic.Int64
}

// Shut makes operations wait until Open.
func (g *Gate) Shut() { g.shut.CompareAndSwap(nil, new(make(chan struct{}))) }

// Open lets operations go on.
func (g *Gate) Open() {
	if opened := g.shut.Swap(nil); opened != nil {
		close(*opened)
	}
}

// Step lets only the operations go on that a shut gate holds now.
func (g *Gate) Step() { close(*g.shut.Swap(new(make(chan struct{})))) }

// Waiting returns how many operations the gate holds.
func (g *Gate) Waiting() int64 { return g.waiting.Load() }

func (g *Gate) pass(path string) {
	if opened := g.shut.Load(); opened != nil && filepath.Base(filepath.Dir(path)) == "blocks" {
		g.waiting.Add(1)
		<-*opened
		g.waiting.Add(-1)
	}
}

// CreateDirect implements [disk.FS].
func (d *Disk) CreateDirect(path string) (disk.File, error) {
	d.Writes.pass(path)
	return d.OS.CreateDirect(path)
}

// Open implements [disk.FS].
func (d *Disk) Open(path string) (disk.Reader, error) {
	r, err := d.OS.Open(path)
	if err != nil {
		return nil, err
	}
	return reader{r, path, &d.Reads}, nil
}

// FreeSpace implements [disk.FS].
func (d *Disk) FreeSpace(path string) (int64, error) {
	if free := d.Free.Load(); free != 0 {
		return free, nil
	}
	return d.OS.FreeSpace(path)
}

type reader struct {
	disk.Reader
	path string
	gate *Gate
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	r.gate.pass(r.path)
	return r.Reader.ReadAt(p, offset)
}
