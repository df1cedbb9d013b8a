package repair

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

var flips = flag.Int("flips", 6, "how many bytes of each file get a flipped bit, besides its last")

// TestAnyDamageIsReportedAndRepaired harms one file at a time, after a clean stop.
func TestAnyDamageIsReportedAndRepaired(t *testing.T) {
	sound := sample(t)
	want, err := serve(t, sound.write(t))
	must(t, err)
	for _, path := range slices.Sorted(maps.Keys(sound)) {
		t.Run(path+" missing", func(t *testing.T) {
			harmed := maps.Clone(sound)
			delete(harmed, path)
			checkDamage(t, harmed, path, want)
		})
		size := len(sound[path])
		for at := size - 1; at >= 0; at -= max(size / *flips, 1) {
			t.Run(fmt.Sprint(path, " byte ", at), func(t *testing.T) {
				harmed := maps.Clone(sound)
				harmed.flip(path, at)
				checkDamage(t, harmed, path, want)
			})
		}
	}
}

func checkDamage(t *testing.T, harmed files, path string, want contents) {
	t.Parallel()
	dir := harmed.write(t)
	got, err := serve(t, dir)
	switch {
	case err == nil && !reflect.DeepEqual(got, want):
		t.Fatalf("the broker gives a different answer: %v", got)
	case err != nil && !errors.Is(err, wal.ErrDamaged):
		t.Fatalf("the error does not report damage: %v", err)
	}
	expectKept(t, harmed, readFiles(t, dir), path)

	dir = harmed.write(t)
	d := examine(t, dir)
	must(t, d.Close())
	if !slices.ContainsFunc(d.Damage, func(d checkpoint.Damage) bool { return d.Path == filepath.Join(dir, path) }) {
		t.Fatalf("the damage is %v", d.Damage)
	}
	if !maps.Equal(readFiles(t, dir), harmed) {
		t.Fatal("examining has changed the directory")
	}
	found, got := mend(t, dir)
	expectKept(t, harmed, readFiles(t, dir), path)
	expectLosses(t, found.Losses, got, want)
	if !found.LogGap && got.groups != want.groups {
		t.Fatalf("the groups are %s, want %s", got.groups, want.groups)
	}
}

// expectKept fails if a damaged file's bytes are no longer anywhere.
func expectKept(t *testing.T, before, after files, path string) {
	t.Helper()
	if data, existed := before[path]; existed && !slices.Contains(slices.Collect(maps.Values(after)), data) {
		t.Fatalf("%s is gone", path)
	}
}

// expectLosses checks that the ranges hold the entries that are gone, and no others.
func expectLosses(t *testing.T, losses []checkpoint.Loss, got, want contents) {
	t.Helper()
	counts := make([]int64, len(losses))
	for stream, entries := range want.entries {
		for id, value := range entries {
			i := slices.IndexFunc(losses, func(l checkpoint.Loss) bool { return l.Stream == stream && covers(t, l, id) })
			if i >= 0 {
				counts[i], value = counts[i]+1, ""
			}
			if got.entries[stream][id] != value {
				t.Fatalf("%s %v is %q, want %q, given the losses %v", stream, id, got.entries[stream][id], value, losses)
			}
		}
	}
	for i, loss := range losses {
		if loss.Entries != 0 && loss.Entries != counts[i] {
			t.Fatalf("%+v has %d entries", loss, counts[i])
		}
	}
}

func covers(t *testing.T, l checkpoint.Loss, id core.ID) bool {
	from, err := core.ParseID(l.From)
	must(t, err)
	if l.To == "" {
		return from.Less(id)
	}
	to, err := core.ParseID(l.To)
	must(t, err)
	if l.Entries > 0 {
		return !id.Less(from) && !to.Less(id)
	}
	return from.Less(id) && id.Less(to)
}
