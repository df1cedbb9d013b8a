package repair

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/wal"
)

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Fatalf("got %s, want %s", text, want)
	}
}

// lengths shows how many entries each stream has.
func (c contents) lengths() map[string]int {
	n := map[string]int{}
	for name, entries := range c.entries {
		n[name] = len(entries)
	}
	return n
}

func TestBadBlockCostsOnlyItsEntries(t *testing.T) {
	f := sample(t)
	f.spoil(t, "blocks", "<a 7>")
	found, got := mend(t, f.write(t))
	expect(t, found.Losses, "[{a 20 1-0 20-0}]")
	expect(t, got.lengths(), "map[a:40 b:60]")

	// What is left weighs as much as it would have alone.
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "a", 21, 60))
	alone, err := serve(t, dir)
	must(t, err)
	expect(t, got.bytes["a"], fmt.Sprint(alone.bytes["a"]))
}

func TestEntriesAfterAGapAreKept(t *testing.T) {
	f := sample(t)
	f.spoil(t, "log", "<a 45>")
	f.spoil(t, "log", "<b 59>")
	found, got := mend(t, f.write(t))
	expect(t, found.Losses, "[{a 0 44-0 47-0} {a 0 60-0 } {b 0 44-0 45-0} {b 0 58-0 }]")
	expect(t, got.lengths(), "map[a:58 b:58]")
}

func TestDeclaredGroupFromAGapSkipsNothing(t *testing.T) {
	// start declares a group, and returns what the group has yet to read.
	start := func(dir, group string) (unread int64) {
		yaml := fmt.Appendf(nil, "{data_dir: %q, adapters: [], streams: {s: {groups: {%s: {start: end}}}}}", dir, group)
		cfg, err := config.Parse(yaml, "broker.yaml")
		must(t, err)
		b, err := broker.Open(t.Context(), cfg, broker.Options{})
		must(t, err)
		must(t, b.Do(t.Context(), func(tx *broker.Tx) error {
			entries, err := tx.Read("s", group, "c", core.ReadOptions{})
			unread = int64(entries.Len())
			return err
		}))
		must(t, b.Close())
		return unread
	}
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "s", 1, 3))
	expect(t, start(dir, "made-in-the-gap"), "0")
	runBroker(t, dir, "1MiB", add(t, "s", 4, 5), add(t, "s", 6, 8))
	f := readFiles(t, dir)
	f.spoil(t, "log", "made-in-the-gap")
	dir = f.write(t)
	d, err := Examine(dir, wal.Options{})
	must(t, err)
	_, err = d.Repair()
	must(t, errors.Join(err, d.Close()))
	expect(t, start(dir, "made-in-the-gap"), "5")
	expect(t, start(dir, "later"), "0")
}

func TestNamesAfterAGap(t *testing.T) {
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "old", 1, 1), add(t, "gone", 1, 1),
		do(t, func(tx *broker.Tx) error {
			_, err := tx.Append("unseen", [][]byte{[]byte("v"), []byte("<lost>")}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}})
			return errors.Join(err, tx.Rename("old", "moved"))
		}),
		add(t, "old", 5, 7), add(t, "moved", 2, 2), add(t, "unseen", 2, 5), add(t, "first", 1, 5),
		do(t, func(tx *broker.Tx) error {
			tx.DeleteStream("gone")
			return tx.Rename("first", "second")
		}))
	f := readFiles(t, dir)
	f.spoil(t, "log", "<lost>")
	found, got := mend(t, f.write(t))
	expect(t, found.Renames, "[{old recovered-1} { recovered-3}]")
	expect(t, found.Losses, "[{recovered-1 0 1-0 2-0} {recovered-3 0 0-0 2-0}]")
	expect(t, got.lengths(), "map[old:3 recovered-1:2 recovered-3:4 second:5]")
}

func TestEntryBelowOneThatComesBackIsListed(t *testing.T) {
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "s", 9, 9), add(t, "lost", 1, 1),
		do(t, func(tx *broker.Tx) error {
			_, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen})
			return errors.Join(err, tx.SetLastID("s", core.ID{Ms: 1}, core.LastIDOptions{}))
		}),
		add(t, "s", 2, 2), add(t, "s", 10, 10))
	f := readFiles(t, dir)
	f.spoil(t, "log", "<lost 1>")
	found, got := mend(t, f.write(t))
	expect(t, found.Losses, "[{s 0 9-0 } {s 1 2-0 2-0}]")
	expect(t, got.lengths(), "map[s:2]")
}

func TestBothCopiesBadIsBeyondRepair(t *testing.T) {
	f := sample(t)
	f.flip("MANIFEST", 40)
	delete(f, "MANIFEST.twin")
	dir := f.write(t)
	d := examine(t, dir)
	_, err := d.Repair()
	must(t, d.Close())
	if !errors.Is(err, wal.ErrDamaged) || !strings.Contains(err.Error(), "beyond repair") || !maps.Equal(readFiles(t, dir), f) {
		t.Fatalf("the repair returned %v, and left %v", err, slices.Sorted(maps.Keys(readFiles(t, dir))))
	}
}

func TestGapNeitherExpiresAStreamNorSkipsItsGroup(t *testing.T) {
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "s", 1, 2),
		do(t, func(tx *broker.Tx) error { return tx.Expire("s", tx.Now()+3600_000) }),
		do(t, func(tx *broker.Tx) error {
			tx.Persist("s")
			return tx.SetState("<lost>", "")
		}),
		do(t, func(tx *broker.Tx) error { return tx.Declare("s", core.DeclaredGroup{Name: "out", StartAtEnd: true}) }),
		add(t, "s", 3, 5))
	f := readFiles(t, dir)
	f.spoil(t, "log", "<lost>")
	dir = f.write(t)
	mend(t, dir)
	runBroker(t, dir, "1MiB", do(t, func(tx *broker.Tx) error {
		info, _ := tx.Stream("s")
		group, err := tx.Group("s", "out")
		expect(t, []any{info.ExpiresAt, group.Cursor, group.Lag}, "[0 2-0 3]")
		return err
	}))
}

func TestDelayedEntriesAreKeptOrCounted(t *testing.T) {
	delay := func(value string) func(*broker.Broker) {
		return do(t, func(tx *broker.Tx) error {
			_, err := tx.Delay("s", [][]byte{[]byte("v"), []byte(value + strings.Repeat(" ", 20<<10))}, core.DelayOptions{Delay: 3_600_000})
			return err
		})
	}
	dir := t.TempDir()
	runBroker(t, dir, "1KiB", delay("<rots>"), delay("<stays>"), checkpointed(t))
	runBroker(t, dir, "1MiB", add(t, "s", 1, 1), delay("<follows the gap>"))
	f := readFiles(t, dir)
	f.spoil(t, "blocks", "<rots>")
	f.spoil(t, "log", "<s 1>")
	dir = f.write(t)
	found, _ := mend(t, dir)
	expect(t, found.Losses, "[{s 1  } {s 0 0-0 }]")
	runBroker(t, dir, "1MiB", do(t, func(tx *broker.Tx) error {
		info, err := tx.Stream("s")
		expect(t, info.Delayed, "2")
		return err
	}))
}

func TestEntryRedrivenAfterAGapIsKept(t *testing.T) {
	dir := t.TempDir()
	runBroker(t, dir, "1MiB", add(t, "s", 1, 1), do(t, func(tx *broker.Tx) error {
		_ = tx.CreateGroup("s", "g", core.GroupOptions{})
		_ = tx.SetPolicy("s", "g", core.Policy{DeadLetter: "dead"})
		_, _ = tx.Read("s", "g", "c", core.ReadOptions{})
		_, err := tx.Term("s", "g", "c", []core.ID{{Ms: 1}}, "")
		return err
	}), add(t, "lost", 1, 1), do(t, func(tx *broker.Tx) error {
		_, err := tx.Redrive("dead", core.RedriveOptions{End: core.MaxID()})
		tx.DeleteStream("dead")
		return err
	}))
	f := readFiles(t, dir)
	f.spoil(t, "log", "<lost 1>")
	_, got := mend(t, f.write(t))
	expect(t, got.groups, "sg1-0 1 1-0 1-0;")
}
