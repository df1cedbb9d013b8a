package wal

import (
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func openRecording(t *testing.T) (*Log, *powerloss.Disk) {
	d := powerloss.New(testserver.Scratch(t))
	l, err := Open(d.Root(), Options{Disk: disk.Setup{FS: d}})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l, d
}

// wantCutsNoticed loses the entries from first on in each way, in copies that crash makes.
func wantCutsNoticed(t *testing.T, first int, crash func(root string) (*powerloss.Disk, error)) {
	t.Helper()
	at := (first - 1) * entrySize
	for name, lose := range map[string]func([]byte) []byte{
		"zeroed":              func(b []byte) []byte { clear(b[at:]); return b },
		"cut between entries": func(b []byte) []byte { return b[:at] },
		"cut within an entry": func(b []byte) []byte { return b[:at+50] },
	} {
		left, err := crash(testserver.Scratch(t))
		must(t, err)
		path := segmentPath(left.Root(), 1)
		writeFile(t, path, lose(readFile(t, path)))
		writeFile(t, filepath.Join(left.Root(), "LOCK"), nil)
		wantRefused(t, left.Root(), ErrDamaged, fmt.Sprint("entry ", first, " "))
		examined := examine(t, disk.OS{}, left.Root())
		if r, err := replayExamined(examined); err != nil || len(examined.Damage) != 1 || !r.equal(replayed{span(1, uint64(first-1)), nil, true}) {
			t.Errorf("%s: found %v and %+v, %v", name, examined.Damage, r, err)
		}
		must(t, examined.Close())
	}
}

func TestLossOfAnIdleLogsLastEntriesIsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, d := openRecording(t)
		commit(t, l, 401)
		time.Sleep(3 * recordEvery)
		for _, first := range []int{377, 401} {
			wantCutsNoticed(t, first, d.Kill)
			wantCutsNoticed(t, first, func(root string) (*powerloss.Disk, error) { return d.CutPower(root, seeded(1)) })
		}
	})
}

func TestBusyLogIsRecordedWithFewSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, d := openRecording(t)
		syncs := 0
		d.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Sync && op.Path == "LOGSTATE" {
				syncs++
			}
			return nil
		})
		for n := range uint64(300) {
			commit(t, l, n+1)
			time.Sleep(7 * time.Millisecond)
		}
		if d.SetBefore(nil); syncs != 2 {
			t.Errorf("the record was synced %d times in 2.1 s", syncs)
		}
		wantCutsNoticed(t, 290, d.Kill)
		wantCutsNoticed(t, 280, func(root string) (*powerloss.Disk, error) { return d.CutPower(root, seeded(1)) })
	})
}

func TestRecordClaimsNoEntryThatIsUnsyncedOrWasTruncated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, d := openRecording(t)
		commit(t, l, 9)
		must(t, l.Replicated().TruncateAfter(5))
		must(t, l.Append(batchFor(6)))
		time.Sleep(time.Second)
		for seed := range uint64(10) {
			left, err := d.CutPower(testserver.Scratch(t), seeded(seed))
			must(t, err)
			reopened := openOn(t, left, left.Root())
			wantEntries(t, reopened, 0, max(reopened.LastIndex(), 5))
		}
	})
}
