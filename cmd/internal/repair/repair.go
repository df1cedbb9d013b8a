// Package repair works out what a damaged data directory still holds, and rebuilds the directory from that. It may
// import core, wal and internal/storage.
package repair

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// cacheSize lets a block that was checked be copied without another read.
const cacheSize = 64 << 20

// Findings describes a data directory, and what a repair would make of it.
type Findings struct {
	// Damage is empty if the directory is sound.
	Damage []checkpoint.Damage
	// Unrepairable is why no repair is possible, or nil. If it is set, the fields below are not.
	Unrepairable error
	// LogGap says that changes which may have been acknowledged are unreadable.
	LogGap  bool
	Losses  []checkpoint.Loss
	Renames []checkpoint.Rename
	// Streams, Entries and Values count what is intact.
	Streams, Entries, Values int64
}

// Directory is a data directory that is locked, and has been read in full.
type Directory struct {
	Findings
	examined  *wal.Examination
	engine    *core.Engine
	inCluster error // not nil if it belongs to a cluster
}

// Examine reads a data directory and changes nothing. Damage goes in the Findings. It returns an error if the
// directory is in use, has a newer format or is not a data directory.
func Examine(dataDir string, opts wal.Options) (*Directory, error) {
	examined, err := wal.Examine(dataDir, opts)
	if err != nil {
		return nil, err
	}
	d := &Directory{Findings: Findings{Damage: examined.Damage, Unrepairable: examined.Unrepairable}, examined: examined, engine: core.New(core.Options{})}
	d.inCluster = nodefile.CheckAlone(opts.Disk.FS, dataDir)
	if d.Unrepairable == nil {
		err = d.load(dataDir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reading %s: %w", dataDir, err), examined.Close())
	}
	return d, nil
}

// load fills the engine with all that can be read.
func (d *Directory) load(dataDir string) error {
	source, manifest := d.engine.Checkpoints(), d.examined.Manifest()
	blockAccess := checkpoint.BlockAccess{
		Reader: d.examined, CacheSize: cacheSize,
		Unlocked: func(load func()) { load() }, Background: func(func()) bool { return false },
	}
	err := source.Restore(blockAccess, manifest, d.examined.Sections)
	if err != nil {
		return err
	}
	next := manifest.Index + 1
	d.LogGap, err = d.examined.Replay(func(index uint64, batch []byte, beforeGap bool) error {
		if !beforeGap {
			return nil
		}
		next = index + 1
		return d.engine.Apply(batch)
	})
	if err == nil && d.LogGap {
		source.NoteGap(true)
		d.Losses, d.Renames = source.ReplayAfterGap(func(yield func([]byte) bool) { err = d.batchesAfterGap(next, yield) })
		source.NoteGap(false) // for the streams that were made since
	}
	if err != nil {
		return err
	}
	blocks, err := source.GiveUpBlocks(d.examined.DamagedFiles)
	if len(blocks) > 0 && len(d.Damage) == 0 {
		d.Damage = []checkpoint.Damage{{Path: dataDir, Problem: "a block file was freed, and the log has lost the record that its entries were removed"}}
	}
	d.Losses = append(blocks, d.Losses...)
	d.Streams, d.Entries = source.Count()
	var tx core.Tx
	d.engine.Begin(&tx, 0)
	d.Values = int64(tx.ValueTotals().Keys())
	return err
}

// batchesAfterGap yields the intact batches after the index next, and nil for each gap.
func (d *Directory) batchesAfterGap(next uint64, yield func([]byte) bool) error {
	yield(nil)
	_, err := d.examined.Replay(func(index uint64, batch []byte, beforeGap bool) error {
		if !beforeGap {
			if index != next {
				yield(nil)
			}
			yield(batch)
			next = index + 1
		}
		return nil
	})
	if d.examined.LostAfter(next - 1) {
		yield(nil)
	}
	return err
}

// Repair gives up the Losses and makes the directory sound. It returns the paths
// of the files that it has set aside, even with an error. It can be called once.
func (d *Directory) Repair() (setAside []string, err error) {
	if err := cmp.Or(d.Unrepairable, d.inCluster); err != nil {
		return nil, err
	}
	plan, _ := d.engine.Checkpoints().Plan(d.examined.DamagedFiles, 0)
	if plan.Blocks != nil && plan.Files[len(plan.Files)-1].Size > checkpoint.MaxFileSize {
		return nil, errors.New("the damaged files hold more than the 4 GiB of intact entries that a repair can move; restore some of them from a backup first")
	}
	plan.Index = d.examined.LastIndex + 1
	return d.examined.Rebuild(plan)
}

// Close unlocks the directory.
func (d *Directory) Close() error { return d.examined.Close() }
