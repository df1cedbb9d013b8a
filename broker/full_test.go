package broker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

func openOn(t *testing.T, d *powerloss.Disk) *onDisk {
	cfg, err := config.Parse([]byte(plain+"memory: 512KiB\nlimits: {min_free_disk: 0}"), filepath.Join(d.Root(), "broker.yaml"))
	expect(t, err, nil)
	b := &onDisk{t: t, cfg: cfg}
	b.Broker, err = broker.Open(context.Background(), cfg, broker.Options{Disk: disk.Setup{FS: d, RecordEvery: time.Hour}})
	expect(t, err, nil)
	return b
}

// count reads every entry of a stream.
func (b *onDisk) count(stream string) (n int) {
	b.must(func(tx *broker.Tx) error {
		entries, _ := tx.Range(stream, core.RangeOptions{End: core.MaxID()})
		for _, err := range entries.All() {
			expect(b.t, err, nil)
			n++
		}
		return nil
	})
	return n
}

// TestDeletionMakesRoomForACheckpoint cuts the power at each step of that too.
func TestDeletionMakesRoomForACheckpoint(t *testing.T) {
	testserver.SkipIfShort(t)
	for _, planned := range []bool{false, true} {
		t.Run(fmt.Sprint("the disk fills after planning: ", planned), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := powerloss.New(t.TempDir())
				b := jam(t, d, planned)
				defer b.close()
				random := rand.New(rand.NewPCG(1, 0))
				var crashes []*powerloss.Disk
				d.SetBefore(func(powerloss.Op) error {
					crash, err := d.CutPower(t.TempDir(), random)
					crashes = append(crashes, crash)
					return err
				})
				b.must(deleteBig)
				pass(3 * time.Second)
				d.SetBefore(nil)
				b.must(add("kept", "v"))
				if info := b.storage(); info.BlockBytes > 200_000 || len(crashes) < 10 {
					t.Fatalf("after %d steps the storage is %+v", len(crashes), info)
				}
				for _, crash := range crashes {
					checkCrash(t, crash)
				}
			})
		})
	}
}

func deleteBig(tx *broker.Tx) error {
	tx.DeleteStream("big")
	return nil
}

// jam leaves the stream big in block files, and kept waiting for a checkpoint
// that does not fit.
func jam(t *testing.T, d *powerloss.Disk, planned bool) *onDisk {
	b := openOn(t, d)
	for range 4 {
		b.must(add("big", testserver.Noise(0, 140_000)))
		synctest.Wait()
	}
	if planned {
		d.SetBefore(func(op powerloss.Op) error {
			if strings.Contains(op.Path, "blocks/") {
				d.SetCapacity(d.Used() + 20_000)
			}
			return nil
		})
	} else {
		d.SetCapacity(d.Used() + 160_000)
	}
	b.must(add("kept", testserver.Noise(0, 140_000)))
	pass(3 * time.Second)
	d.SetBefore(nil)
	if err := b.Do(t.Context(), add("kept", "v")); !errors.Is(err, core.ErrFull) {
		t.Fatalf("the append returned %v", err)
	}
	return b
}

func checkCrash(t *testing.T, d *powerloss.Disk) {
	d.SetCapacity(1 << 30)
	expectSound(t, d)
	b := openOn(t, d)
	defer b.close()
	if big := b.count("big"); big != 0 && big != 4 || b.count("kept") != 1 {
		t.Fatalf("big has %d entries and kept %d", big, b.count("kept"))
	}
}

func TestRepairAfterTheLogHasLostWhyFilesWereFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, dir := powerloss.New(t.TempDir()), t.TempDir()
		b := jam(t, d, false)
		defer b.close()
		d.SetBefore(func(op powerloss.Op) (err error) {
			if left, _ := os.ReadDir(dir); len(left) == 0 && strings.Contains(op.Path, "blocks/") {
				_, err = d.Kill(dir)
			}
			return err
		})
		b.must(deleteBig)
		pass(3 * time.Second)

		segments, _ := filepath.Glob(filepath.Join(dir, "data/log/*"))
		data, err := os.ReadFile(segments[0])
		expect(t, errors.Join(err, os.WriteFile(segments[0], data[:len(data)-1], 0o600)), nil)
		cfg := *b.cfg
		cfg.DataDir = filepath.Join(dir, "data")
		_, err = broker.Open(t.Context(), &cfg, broker.Options{})
		expect(t, errors.Is(err, wal.ErrDamaged), true)
		for _, want := range []string{"1 1", "0 0"} {
			report := runRepair(t, filepath.Join(dir, "data"))
			expect(t, fmt.Sprint(len(report.damage()), len(report.losses())), want)
		}
	})
}

func TestDeletionFreesATightDiskWhereASlowStreamWouldMerge(t *testing.T) {
	testserver.SkipIfShort(t)
	for room := int64(270_000); room < 300_000; room += 1500 {
		synctest.Test(t, func(t *testing.T) {
			d := powerloss.New(t.TempDir())
			b := openOn(t, d)
			defer b.close()
			for round := range 4 {
				if round == 3 {
					d.SetCapacity(d.Used() + room)
				}
				b.must(add("slow", "v"))
				b.must(add("big", testserver.Noise(0, 140_000)))
				pass(time.Second)
			}
			b.must(func(tx *broker.Tx) error {
				tx.DeleteAllStreams()
				return nil
			})
			pass(3 * time.Second)
			b.must(add("slow", "v"))
		})
	}
}
