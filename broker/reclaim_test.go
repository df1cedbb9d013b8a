package broker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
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
)

const (
	// A sample has that many entries of that size, in block files of 512 KiB.
	sampleEntries, sampleSize = 1000, 2000
	minFree                   = 64 << 20
)

func openLimited(t *testing.T, d *powerloss.Disk, minFree int) *onDisk {
	yaml := fmt.Sprintf("%smemory: 2MiB\nlimits: {min_free_disk: %dB}", plain, minFree)
	cfg, err := config.Parse([]byte(yaml), filepath.Join(d.Root(), "broker.yaml"))
	expect(t, err, nil)
	b := &onDisk{t: t, cfg: cfg}
	b.Broker, err = broker.Open(context.Background(), cfg, broker.Options{Disk: disk.Setup{FS: d, SegmentSize: 16 << 10}})
	expect(t, err, nil)
	return b
}

func sampleValue(id core.ID) []byte { return []byte(testserver.Noise(id.Ms, sampleSize)) }

// fillSample appends the i'th entry, with the ID i+1, to streamOf(i).
func (b *onDisk) fillSample(streamOf func(i int) string) {
	for from := 0; from < sampleEntries; from += 20 {
		b.must(func(tx *broker.Tx) (err error) {
			for i := from; i < from+20 && err == nil; i++ {
				id := core.ID{Ms: uint64(i + 1)}
				_, err = tx.Append(streamOf(i), [][]byte{[]byte("v"), sampleValue(id)}, core.AppendOptions{Choice: core.GivenID, ID: id})
			}
			return err
		})
		synctest.Wait()
	}
}

// checkSample reads every entry of the streams that start with s, and returns their number.
func (b *onDisk) checkSample() (n int) {
	for i := range 100 {
		b.must(func(tx *broker.Tx) error {
			entries, _ := tx.Range(fmt.Sprint("s", i), core.RangeOptions{End: core.MaxID()})
			for entry, err := range entries.All() {
				expect(b.t, err, nil)
				for _, value := range entry.Fields() {
					if n++; !bytes.Equal(value, sampleValue(entry.ID)) {
						return fmt.Errorf("entry %v is wrong", entry.ID)
					}
				}
			}
			return nil
		})
	}
	return n
}

func expectSound(t *testing.T, d *powerloss.Disk) {
	t.Helper()
	verifiedEntries(t, filepath.Join(d.Root(), "data"))
}

// inTen gives that many entries in ten to the stream s0, and the others to s1.
func inTen(tenths int) func(int) string {
	return func(i int) string { return fmt.Sprint("s", min(i%10/tenths, 1)) }
}

func deleteFirst(tx *broker.Tx) error {
	tx.DeleteStream("s0")
	return nil
}

func trimAll(keep int64) func(*broker.Tx) error {
	return func(tx *broker.Tx) (err error) {
		for i := 0; i < 100 && err == nil; i++ {
			_, err = tx.Trim(fmt.Sprint("s", i), core.TrimOptions{By: core.ByMaxLen, MaxLen: keep})
			if errors.Is(err, core.ErrNoStream) {
				err = nil
			}
		}
		return err
	}
}

func TestLowDiskGetsBackWhatWasRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		streamOf func(int) string
		remove   func(*broker.Tx) error
		left     int
	}{
		"the smaller of two streams": {inTen(4), deleteFirst, 600},
		"the larger of two streams":  {inTen(6), deleteFirst, 400},
		"a tenth":                    {inTen(1), deleteFirst, 900},
		"trims":                      {inTen(6), trimAll(350), 700},
		"trims within blocks":        {func(i int) string { return fmt.Sprint("s", i%100) }, trimAll(1), 100},
		"every other entry": {inTen(10), func(tx *broker.Tx) (err error) {
			for i := uint64(1); i <= sampleEntries && err == nil; i += 2 {
				_, err = tx.Delete("s0", []core.ID{{Ms: i}}, core.KeepRefs)
			}
			return err
		}, 500},
	} {
		// With no room the reserve is used, and a small min_free_disk leaves less reserve than a file needs.
		for _, limits := range []struct{ minFree, room int }{{minFree, minFree / 2}, {minFree, 0}, {4 << 20, 0}} {
			t.Run(fmt.Sprint(name, limits), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					d := powerloss.New(testserver.Scratch(t))
					b := openLimited(t, d, limits.minFree)
					b.fillSample(c.streamOf)
					pass(time.Second)
					d.Fill(int64(limits.room))
					pass(2 * time.Second)
					b.must(c.remove)
					pass(8 * time.Second)
					if used, live := d.Used(), int64(c.left*sampleSize); used > live+live/50+150_000 {
						t.Errorf("%d bytes of entries take %d, of which %d in block files", live, used, b.storage().BlockBytes)
					}
					settled := b.storage().Checkpoints
					pass(5 * time.Second)
					expect(t, b.storage().Checkpoints, settled)
					expect(t, b.checkSample(), c.left)
					b.close()
					expectSound(t, d)
					b = openLimited(t, d, limits.minFree)
					defer b.close()
					expect(t, b.checkSample(), c.left)
				})
			})
		}
	}
}

func TestAppendsResumeOnceADeletedStreamIsFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := powerloss.New(testserver.Scratch(t))
		b := openLimited(t, d, minFree)
		defer b.close()
		b.fillSample(inTen(4))
		d.Fill(minFree - 560_000)
		pass(3 * time.Second)
		expect(t, errors.Is(b.Do(t.Context(), add("more", "v")), core.ErrFull), true)
		b.must(deleteFirst)
		pass(2 * time.Second)
		b.must(add("more", "v"))
	})
}

// tight returns a broker that can free what deleteFirst removes only by shortening files.
func tight(t *testing.T) (*onDisk, *powerloss.Disk) {
	d := powerloss.New(testserver.Scratch(t))
	b := openLimited(t, d, 1<<20)
	b.fillSample(inTen(2))
	d.Fill(400_000)
	pass(3 * time.Second)
	return b, d
}

func TestPowerCutWhileFilesAreShortened(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b, d := tight(t)
		defer b.close()
		b.must(deleteFirst)
		random, truncations := rand.New(rand.NewPCG(1, 0)), 0
		var crashes []*powerloss.Disk
		d.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Truncate {
				truncations++
			}
			if op.Kind == powerloss.Write || truncations > 4 {
				return nil
			}
			crash, err := d.CutPower(testserver.Scratch(t), random)
			crashes = append(crashes, crash)
			return err
		})
		pass(3 * time.Second)
		d.SetBefore(nil)
		longer := 0
		for _, crash := range crashes {
			expectSound(t, crash)
			found := blockBytes(t, crash)
			b := openLimited(t, crash, 0)
			if expect(t, b.checkSample(), 800); blockBytes(t, crash) != b.storage().BlockBytes {
				t.Errorf("a start left %d bytes of block files, and lists %d", blockBytes(t, crash), b.storage().BlockBytes)
			} else if found > blockBytes(t, crash) {
				longer++
			}
			b.close()
		}
		if longer == 0 {
			t.Error("no crash left anything to free")
		}
	})
}

func blockBytes(t *testing.T, d *powerloss.Disk) (size int64) {
	files, err := os.ReadDir(filepath.Join(d.Root(), "data/blocks"))
	expect(t, err, nil)
	for _, f := range files {
		info, err := f.Info()
		expect(t, err, nil)
		size += info.Size()
	}
	return size
}

func TestReaderOutlivesCompactionOnALowDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, d := tight(t)
		defer b.close()
		var entries core.Entries
		b.must(func(tx *broker.Tx) (err error) {
			entries, err = tx.Range("s0", core.RangeOptions{End: core.MaxID()})
			return errors.Join(err, deleteFirst(tx))
		})
		pass(3 * time.Second)
		for _, err := range entries.All() {
			expect(t, err, nil)
		}
		pass(3 * time.Second)
		expect(t, blockBytes(t, d) < 810*sampleSize, true)
	})
}

func TestBackupOfShortenedFilesRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, d := tight(t)
		defer b.close()
		b.must(deleteFirst)
		r, w := io.Pipe()
		go func() { w.CloseWithError(b.Backup(t.Context(), w)) }()
		before := b.storage().Checkpoints
		d.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Rename {
				d.SetCapacity(1 << 30) // or the backup would be given up
			}
			return nil
		})
		pass(3 * time.Second)
		expect(t, entriesInBackup(t, r), int64(800))
		expect(t, b.storage().Checkpoints > before, true)
		expect(t, blockBytes(t, d), b.storage().BlockBytes)
	})
}

func TestClientsWaitWhileTheLogHasNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := powerloss.New(testserver.Scratch(t))
		b := openLimited(t, d, minFree)
		defer b.close()
		d.SetCapacity(0)
		done := make(chan error, 1)
		go func() { done <- b.Do(t.Context(), add("s", testserver.Noise(0, 20_000))) }()
		pass(time.Minute)
		expect(t, len(done), 0)
		d.SetCapacity(1 << 30)
		expect(t, <-done, nil)
		expect(t, b.count("s"), 1)
	})
}

func TestDeletionFreesTheFilesThatAWaitingCheckpointCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := powerloss.New(testserver.Scratch(t))
		b := openLimited(t, d, 0)
		defer b.close()
		b.fillSample(inTen(7))
		d.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Create && strings.Contains(op.Path, "blocks/") {
				d.Fill(20_000)
			}
			return nil
		})
		b.must(deleteFirst)
		pass(4 * time.Second)
		d.SetBefore(nil)
		expect(t, errors.Is(b.Do(t.Context(), add("more", "v")), core.ErrFull), true)
		expect(t, b.checkSample(), 300)
		b.must(trimAll(0))
		pass(3 * time.Second)
		b.must(add("more", "v"))
	})
}

func TestDeadEndsOfFilesMakeRoomForACheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, lost := powerloss.New(testserver.Scratch(t)), testserver.Scratch(t)
		b := openLimited(t, d, 0)
		defer b.close()
		for range 13 { // two block files, and nearly enough for a third
			b.must(func(tx *broker.Tx) (err error) {
				for range 4 {
					err = errors.Join(err, add("kept", testserver.Noise(0, 29_000))(tx))
				}
				return err
			})
			synctest.Wait()
		}
		d.Fill(270_000)
		b.must(add("kept", testserver.Noise(0, 200_000)))
		pass(2 * time.Second)
		expect(t, errors.Is(b.Do(t.Context(), add("more", "v")), core.ErrFull), true)

		var crashes []*powerloss.Disk
		d.SetBefore(func(op powerloss.Op) error {
			if left, _ := os.ReadDir(lost); len(left) == 0 && op.Kind == powerloss.Create && strings.Contains(op.Path, "blocks/") {
				if _, err := d.Kill(lost); err != nil {
					return err
				}
			}
			crash, err := d.CutPower(testserver.Scratch(t), rand.New(rand.NewPCG(1, 0)))
			crashes = append(crashes, crash)
			return err
		})
		b.must(func(tx *broker.Tx) error { // all but the first entry of each file
			entries, err := tx.Range("kept", core.RangeOptions{End: core.MaxID(), Count: 40})
			var ids []core.ID
			for entry := range entries.All() {
				ids = append(ids, entry.ID)
			}
			_, deleteErr := tx.Delete("kept", slices.Concat(ids[1:20], ids[21:]), core.KeepRefs)
			return errors.Join(err, deleteErr)
		})
		pass(3 * time.Second)
		d.SetBefore(nil)
		b.must(add("more", "v"))
		for _, crash := range crashes {
			expectSound(t, crash)
			b := openLimited(t, crash, 0)
			if n := b.count("kept"); n != 53 && n != 15 {
				t.Errorf("a crash left %d entries", n)
			}
			b.close()
		}

		segments, _ := filepath.Glob(filepath.Join(lost, "data/log/*"))
		expect(t, os.Truncate(segments[len(segments)-1], 0), nil)
		report := runRepair(t, filepath.Join(lost, "data"))
		expect(t, len(report.damage()), 1)
		expect(t, strings.HasSuffix(report.losses()[0], "(entries: 19)"), true)
		expect(t, strings.HasSuffix(report.lines("It keeps ")[0], "entries: 15."), true)
	})
}

func TestCheckpointGoesOnPastDamage(t *testing.T) {
	testserver.SkipIfShort(t)
	for _, folder := range []string{"blocks", "state"} {
		synctest.Test(t, func(t *testing.T) {
			d := powerloss.New(testserver.Scratch(t))
			b := openLimited(t, d, 0)
			defer b.close()
			for round := range 20 {
				b.must(add("slow", "first of all"))
				for range 18 { // a checkpoint's worth, which pushes the slow stream out of the cache
					b.must(add("big", testserver.Noise(0, 30_000)))
				}
				if pass(time.Second); round == 0 {
					path := filepath.Join(d.Root(), "data", folder, "00000000000000000001")
					data, err := os.ReadFile(path)
					expect(t, err, nil)
					data[max(bytes.Index(data, []byte("first of all")), 50)] ^= 1
					expect(t, os.WriteFile(path, data, 0o600), nil)
				}
			}
			expect(t, b.storage().Checkpoints > 17, true)
		})
	}
}

func TestFileThatCannotBeReadForNowCausesNoCheckpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := powerloss.New(testserver.Scratch(t))
		b := openLimited(t, d, minFree)
		defer b.close()
		b.fillSample(inTen(4))
		d.Fill(minFree / 2)
		pass(3 * time.Second)
		// A link to itself cannot be opened, and is no damage.
		path := filepath.Join(d.Root(), "data/blocks/00000000000000000001")
		expect(t, errors.Join(os.Rename(path, path+".moved"), os.Symlink(path, path)), nil)
		commits := 0
		d.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Rename {
				if commits++; commits > 40 {
					return errors.New("too many checkpoints")
				}
			}
			return nil
		})
		b.must(deleteFirst)
		pass(30 * time.Second)
		expect(t, os.Rename(path+".moved", path), nil)
		pass(3 * time.Second)
		expect(t, b.checkSample(), 600)
		expect(t, blockBytes(t, d) < 610*sampleSize, true)
	})
}
