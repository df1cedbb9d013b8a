package broker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/slowdisk"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// kilobytes are ten values that do not compress. They differ with the seed.
func kilobytes(seed int) (values []string) {
	for i := range 10 {
		values = append(values, testserver.Noise(uint64(10*seed+i), 1000))
	}
	return values
}

// onDisk is a broker on a disk that the test controls.
type onDisk struct {
	*broker.Broker
	t    *testing.T
	cfg  *config.Config
	disk slowdisk.Disk
}

func diskBubble(t *testing.T, yaml string, test func(*testing.T, *onDisk)) {
	synctest.Test(t, func(t *testing.T) {
		cfg, err := config.Parse([]byte(plain+yaml), filepath.Join(t.TempDir(), "broker.yaml"))
		expect(t, err, nil)
		b := &onDisk{t: t, cfg: cfg}
		b.open()
		defer b.close()
		test(t, b)
	})
}

func (b *onDisk) open() {
	var err error
	b.Broker, err = broker.Open(context.Background(), b.cfg, broker.Options{Disk: disk.Setup{FS: &b.disk}})
	expect(b.t, err, nil)
}

func (b *onDisk) close() {
	b.disk.Reads.Open()
	b.disk.Writes.Open()
	expect(b.t, b.Close(), nil)
}

func (b *onDisk) must(fn func(*broker.Tx) error) {
	b.t.Helper()
	expect(b.t, b.Do(b.t.Context(), fn), nil)
}

func (b *onDisk) storage() (info broker.StorageInfo) {
	synctest.Wait()
	b.must(func(tx *broker.Tx) error {
		info = tx.Storage()
		return nil
	})
	return info
}

// fill appends n kilobytes to the streams in turn.
func (b *onDisk) fill(n int, streams ...string) (err error) {
	for i := 0; i < n && err == nil; i += 10 {
		err = b.Do(b.t.Context(), add(streams[i/10%len(streams)], kilobytes(i)...))
	}
	return err
}

// pass moves the fake clock.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// work takes one entry of s for the group g, and acknowledges it.
func work(tx *broker.Tx) error {
	d, err := tx.Read("s", "g", "c", core.ReadOptions{Count: 1})
	for entry, readErr := range d.New.All() {
		_, err = tx.Ack("s", "g", []core.ID{entry.ID})
		return errors.Join(err, readErr)
	}
	return errors.Join(err, errors.New("nothing was delivered"))
}

func TestWritersWaitForACheckpointAndOthersDoNot(t *testing.T) {
	testserver.SkipIfShort(t)
	diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
		b.disk.Writes.Shut()
		writer := started(func() error { return b.fill(2000, "s") })
		expect(t, len(writer), 0)
		if held := b.storage().Unwritten; held < 128<<10 || held > (128+48)<<10 {
			t.Fatalf("%d bytes are waiting in memory", held)
		}
		b.must(work)
		b.disk.Writes.Open()
		expect(t, <-writer, nil)
		if info := b.storage(); info.Unwritten+info.Cached > 256<<10 || info.BlockBytes < 1800_000 {
			t.Fatalf("after 2 MB the storage is %+v", info)
		}
	})
}

func TestColdReadersDoNotStallProducers(t *testing.T) {
	diskBubble(t, "memory: 1MiB", func(t *testing.T, b *onDisk) {
		expect(t, b.fill(1000, "s"), nil)
		b.close()
		b.open()
		b.disk.Reads.Shut()
		member, err := b.Join(t.Context(), broker.MemberOptions{Stream: "s", Group: "g", Window: 10})
		expect(t, err, nil)
		delivered := started(func() int { got, _ := member.Next(t.Context()); return len(got) })
		trimmed := started(func() error {
			return b.Do(t.Context(), func(tx *broker.Tx) error {
				_, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen, MaxLen: 995})
				return err
			})
		})
		expect(t, len(delivered)+len(trimmed), 0)
		expect(t, b.fill(2000, "s"), nil) // through several checkpoints
		b.disk.Reads.Open()
		expect(t, <-delivered, 10)
		expect(t, <-trimmed, nil)
	})
}

func TestOnlyAppendsStopBelowMinFreeDisk(t *testing.T) {
	diskBubble(t, "limits: {min_free_disk: 1GiB}", func(t *testing.T, b *onDisk) {
		b.must(add("s", "1", "2", "3"))
		b.must(add("other", "1"))
		b.disk.Free.Store(1<<30 - 1)
		pass(time.Second)
		err := b.Do(t.Context(), add("s", "4"))
		if !errors.Is(err, core.ErrFull) || !strings.Contains(err.Error(), "min_free_disk (1.0 GiB)") {
			t.Fatalf("the append returned %v", err)
		}
		b.must(work)
		b.must(func(tx *broker.Tx) error {
			expect(t, tx.DeleteStream("other"), true)
			n, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen, MaxLen: 1})
			expect(t, n, 2)
			return err
		})
		b.disk.Free.Store(1 << 30)
		pass(time.Second)
		b.must(add("s", "4"))
	})
}

func TestUntrimmedNeighbourDoesNotPinTheDisk(t *testing.T) {
	diskBubble(t, "memory: 2MiB", func(t *testing.T, b *onDisk) {
		expect(t, b.fill(5000, append(slices.Repeat([]string{"s"}, 19), "neighbour")...), nil)
		if info := b.storage(); info.BlockBytes < 4<<20 {
			t.Fatalf("before the trim the storage is %+v", info)
		}
		b.must(func(tx *broker.Tx) error {
			_, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen, MaxLen: 1})
			return err
		})
		pass(3 * time.Second)
		files, _ := filepath.Glob(filepath.Join(b.cfg.DataDir, "blocks", "*"))
		if info := b.storage(); info.BlockBytes > 400_000 || info.BlockFiles != len(files) {
			t.Fatalf("after the trim the storage is %+v, in %q", info, files)
		}
		b.close()
		b.open()
		b.must(func(tx *broker.Tx) error {
			entries, err := tx.Range("neighbour", core.RangeOptions{End: core.MaxID()})
			for entry, err := range entries.All() {
				expect(t, err, nil)
				n := int(entry.Ordinal - 1)
				expect(t, string(broker.MessageOf("neighbour", entry).Payload), kilobytes(n/10*200 + 190)[n%10])
			}
			expect(t, entries.Len(), 250)
			return err
		})
	})
}

func TestRetentionRunsWithNobodyAsking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := adaptertest.Start(t, "adapters: []\nstreams: {s: {retention: {max_age: 1h}, groups: {g: {}}}}")
		b.Must(add("s", "old"))
		pass(30 * time.Minute)
		b.Must(add("s", "new"))
		b.Restart()
		pass(30*time.Minute + time.Second)
		expect(t, length(b, "s"), 1)
		b.Must(func(tx *broker.Tx) error {
			expect(t, tx.Storage().DroppedUnacked, 1)
			return nil
		})
	})
}

func TestDeletionWakesAWriterThatWaitsForMemory(t *testing.T) {
	diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
		writer := started(func() error {
			return b.Do(t.Context(), func(tx *broker.Tx) (err error) {
				go func() { _, _ = b.Submit(func(tx *broker.Tx) { tx.DeleteAllStreams() }) }()
				for i := 0; i < 1000 && err == nil; i++ {
					err = add(strconv.Itoa(i), "v")(tx) // much memory, and little log
				}
				return err
			})
		})
		pass(time.Second)
		expect(t, len(writer), 1)
	})
}

// declarer is an adapter with a group of its own, as a bridge has.
type declarer struct{}

func (declarer) Open(b *broker.Broker) error {
	pass(time.Second)
	return b.Do(context.Background(), func(tx *broker.Tx) error { return tx.Declare("s", core.DeclaredGroup{Name: "bridge"}) })
}

func (declarer) Serve(context.Context) error { return nil }

func TestRetentionWaitsForAdaptersGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dataDir := fmt.Sprintf("data_dir: %q\n", t.TempDir())
		b := adaptertest.Start(t, dataDir+"adapters: []")
		b.Must(add("s", "1", "2", "3"))
		expect(t, b.Close(), nil)
		b = adaptertest.Start(t, dataDir+"adapters: [{type: x}]\nstreams: {s: {retention: {max_entries: 1, keep_unacked: true}}}",
			broker.AdapterType{Name: "x", New: func(*config.Config, config.Adapter) (broker.Adapter, error) { return declarer{}, nil }})
		pass(time.Second)
		expect(t, length(b, "s"), 3)
	})
}

// The cache is smaller than one batch. If a read held the shard's lock, the test would hang.
func TestPushedReadsNeverHoldTheLockForTheDisk(t *testing.T) {
	diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
		expect(t, b.fill(500, "s"), nil)
		var middle core.ID
		b.must(func(tx *broker.Tx) error {
			entry, _, err := tx.At("s", 10)
			middle = entry.ID
			return err
		})
		b.close()
		b.open()
		member, err := b.Join(t.Context(), broker.MemberOptions{Stream: "s", Group: "g", Window: 400})
		expect(t, err, nil)
		tail, err := b.Tail(t.Context(), broker.TailOptions{Stream: "s", After: middle})
		expect(t, err, nil)

		for want, read := range map[int]func() int{
			400: func() int { got, _ := member.Next(t.Context()); return len(got) },
			490: func() int { got, _ := tail.Next(t.Context()); return len(got.Entries) },
		} {
			b.disk.Reads.Shut()
			count := started(read)
			for len(count) == 0 {
				b.storage()
				b.disk.Reads.Step()
				synctest.Wait()
			}
			expect(t, <-count, want)
		}
	})
}

func TestDamagedBlockEndsOnlyTheFeedThatReadsIt(t *testing.T) {
	diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
		expect(t, b.fill(500, "s"), nil)
		b.close()
		b.open()
		files, _ := filepath.Glob(filepath.Join(b.cfg.DataDir, "blocks", "*"))
		for _, file := range files {
			expect(t, os.Truncate(file, 0), nil)
		}
		s, turns := new(sink), 0
		b.must(func(tx *broker.Tx) error {
			tail, err := tx.NewTail(broker.TailOptions{Stream: "s"})
			tx.StartFeed(broker.FeedOptions{Source: tail, Deliver: s.deliver, Credit: func(tx *broker.Tx) broker.Credit {
				if turns++; turns == 2 { // a change in the turn that follows the failed load
					expect(t, add("other", "v")(tx), nil)
				}
				return broker.Credit{Entries: 10}
			}})
			return err
		})
		s.expect(t, "[]")
		expect(t, s.err != nil, true)
		b.must(add("other", "v"))
	})
}

func TestCloseDoesNotWaitForAFeedThatWaitsForMemory(t *testing.T) {
	for range 10 { // the checkpointer may or may not write one more
		diskBubble(t, "memory: 256KiB", func(t *testing.T, b *onDisk) {
			b.disk.Writes.Shut()
			expect(t, b.fill(70, "s"), nil)
			synctest.Wait()
			b.must(func(tx *broker.Tx) error {
				turns := 0
				tail, err := tx.NewTail(broker.TailOptions{Stream: "s"})
				tx.StartFeed(broker.FeedOptions{Source: tail, Deliver: func(tx *broker.Tx, _ broker.Batch) {
					if turns++; turns == 2 { // the turn that follows the pause
						expect(t, add("copy", slices.Repeat(kilobytes(0), 20)...)(tx), nil)
					}
				}})
				return err
			})
			synctest.Wait()
			closed := started(b.Close)
			b.disk.Writes.Open()
			expect(t, <-closed, nil)
		})
	}
}
