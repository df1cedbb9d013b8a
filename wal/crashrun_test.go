package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

const (
	crashSegmentSize = 1500
	livesPerRun      = 6
)

var errCrash = errors.New("simulated crash")

// crashPlan decides everything about a run but the log's random ID.
type crashPlan struct {
	seed uint64
	// target, if set, is asked about each of the wrapper's syncs from within the
	// call. A crash is likely soon after one that it picks.
	target func() bool
	// omit leaves those syncs out.
	omit bool
}

// crashRun takes one data directory from its creation through several lives.
// Each does random work and ends at a random step in a kill, a failed write or
// sync, or a power cut. The next life checks that every promise was kept.
type crashRun struct {
	t      *testing.T
	random *rand.Rand
	plan   crashPlan
	disk   *powerloss.Disk

	batches [][]byte // all that were handed to Append and may have been stored
	told    uint64   // the log has promised to keep the entries up to here
	dropped uint64   // and has been allowed to forget them up to here
	gone    uint64   // a segment that DropThrough has unlinked, or 0
	closed  bool     // the last life's Close succeeded
	cut     [][]byte // ends of segments that recovery has begun to cut
}

// runCrashes returns the first broken promise of a run.
func runCrashes(t *testing.T, plan crashPlan) error {
	base := testserver.Scratch(t)
	defer os.RemoveAll(base)
	r := &crashRun{t: t, random: rand.New(rand.NewPCG(plan.seed, 0)), plan: plan, disk: powerloss.New(filepath.Join(base, "0"))}
	must(t, os.Mkdir(r.disk.Root(), 0o700))
	for life := 1; life <= livesPerRun; life++ {
		if err := errors.Join(r.checkFiles(), r.live(filepath.Join(base, strconv.Itoa(life)))); err != nil {
			return fmt.Errorf("life %d: %w", life, err)
		}
	}
	return nil
}

func (r *crashRun) dir() string { return filepath.Join(r.disk.Root(), "parent", "data") }

// live runs one process until it crashes, and rebuilds the disk at nextRoot.
func (r *crashRun) live(nextRoot string) error {
	var next *powerloss.Disk
	crash := func() {
		var err error
		if r.random.IntN(2) == 0 {
			next, err = r.disk.Kill(nextRoot)
		} else {
			next, err = r.disk.CutPower(nextRoot, r.random)
		}
		must(r.t, err)
	}
	steps, failOnly := r.random.IntN(40), r.random.IntN(4) == 0
	r.disk.Before = func(op powerloss.Op) error {
		if next != nil {
			return errCrash
		}
		if steps--; steps == -1 {
			if !failOnly {
				crash()
			}
			return errCrash
		}
		r.observe(op)
		isSync := op.Kind == powerloss.Sync || op.Kind == powerloss.SyncDir
		if !isSync || op.InLibrary || r.plan.target == nil || !r.plan.target() {
			return nil
		}
		if steps >= 0 && r.random.IntN(4) > 0 {
			steps = r.random.IntN(8)
		}
		if r.plan.omit {
			return powerloss.ErrSkip
		}
		return nil
	}
	if err := r.work(); err != nil && !errors.Is(err, errCrash) {
		return err
	}
	if next == nil {
		crash()
	}
	r.disk = next
	return nil
}

// observe notes the bytes that recovery is about to cut from a segment.
func (r *crashRun) observe(op powerloss.Op) {
	if op.Kind != powerloss.Truncate {
		return
	}
	path := filepath.Join(r.disk.Root(), op.Path)
	first, _, _ := segment.ParseName(filepath.Base(path))
	record, err := state.Load(disk.OS{}, statePath(r.dir()))
	must(r.t, err)
	s := segment.Segment{LogID: record.LogID, First: first, Data: readFile(r.t, path)}
	run, err := s.Scan(nil)
	must(r.t, err)
	if rest := s.Data[run.Size:]; bytes.Count(rest, []byte{0}) < len(rest) { // padding is not kept
		r.cut = append(r.cut, rest)
	}
}

func (r *crashRun) work() error {
	r.closed = false
	l, err := Open(r.dir(), on(r.disk, crashSegmentSize))
	if err != nil {
		return err
	}
	defer kill(l)
	if err := r.checkEntries(l); err != nil {
		return err
	}
	// Whatever a restart finds, the broker may show to a client.
	r.batches, r.told = r.batches[:l.LastIndex()], l.LastIndex()

	for err == nil && !r.closed {
		switch n := r.random.IntN(20); {
		case n < 12:
			r.batches = append(r.batches, r.randomBatch())
			err = l.Append(r.batches[len(r.batches)-1])
		case n < 16:
			if err = l.Sync(); err == nil {
				r.told = l.LastIndex()
			}
		case n < 19:
			r.dropped = max(r.dropped, r.random.Uint64N(r.told+1))
			before := l.segments[0]
			if err = l.DropThrough(r.dropped); err == nil && l.segments[0] != before {
				r.gone = before
			}
		default:
			if err = l.Close(); err == nil {
				r.told, r.closed = l.LastIndex(), true
			}
		}
	}
	return err
}

func (r *crashRun) randomBatch() []byte {
	batch := make([]byte, r.random.IntN([]int{2, 100, 700, 1600}[r.random.IntN(4)]))
	for i := range batch {
		batch[i] = byte(r.random.Uint32())
	}
	return batch
}

func (r *crashRun) checkEntries(l *Log) error {
	if last := l.LastIndex(); last < r.told || last > uint64(len(r.batches)) {
		return fmt.Errorf("the log ends at %d, with %d synced of %d appended", last, r.told, len(r.batches))
	}
	next := r.dropped + 1
	err := l.Replay(r.dropped, func(index uint64, batch []byte) error {
		if index != next || !bytes.Equal(batch, r.batches[index-1]) {
			return fmt.Errorf("entry %d is not what was appended as %d", index, next)
		}
		next++
		return nil
	})
	if err == nil && next != l.LastIndex()+1 {
		return fmt.Errorf("replay stopped before entry %d", next)
	}
	return err
}

// checkFiles checks the promises that replay cannot show: that later damage
// would be noticed, that dropped space stays free, and that cut bytes are kept.
func (r *crashRun) checkFiles() error {
	// Open reports an unreadable record; here it fails any check that needs one.
	record, _ := state.Load(disk.OS{}, statePath(r.dir()))
	if r.closed && !record.Clean {
		return errors.New("the clean stop was forgotten")
	}
	names, _ := disk.OS{}.List(filepath.Join(r.dir(), "log"))
	for _, name := range names {
		first, _, _ := segment.ParseName(name)
		if first <= r.told && first > record.Newest {
			return fmt.Errorf("segment %d holds synced entries, but its loss would go unnoticed", first)
		}
		if first == r.gone {
			return fmt.Errorf("dropped segment %d came back", first)
		}
	}
	var saved [][]byte
	aside := filepath.Join(r.dir(), "set-aside")
	names, _ = disk.OS{}.List(aside)
	for _, name := range names {
		saved = append(saved, readFile(r.t, filepath.Join(aside, name)))
	}
	for _, cut := range r.cut {
		if !slices.ContainsFunc(saved, func(b []byte) bool { return bytes.Equal(b, cut) }) {
			return fmt.Errorf("%d bytes were cut from the log and no copy is left", len(cut))
		}
	}
	return nil
}
