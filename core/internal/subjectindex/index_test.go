package subjectindex

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/internal/subject"
)

// search returns all that match, and the work that it took to find them.
func search(x *Index, end uint64, filters ...string) (found []uint64, work int) {
	q := Search{Filters: filters}
	var cost int
	for from := uint64(1); from < end; work += cost {
		from, cost = q.Forward(x, from, end, func(ordinal uint64) { found = append(found, ordinal) })
	}
	return slices.Compact(found), work
}

// TestIndexAgreesWithAScan grows and shrinks an Index, so that leaves split and join.
func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var x Index
	names := []string{""} // by ordinal; empty once removed
	for round := range 12 {
		for range 2000 {
			name := fmt.Sprint(random.IntN(3), ".", random.IntN(1+random.IntN(3000)), ".", random.IntN(2))
			x.Add(Entry{Ordinal: uint64(len(names))}, []byte(name))
			names = append(names, name)
		}
		for range 30 {
			first := random.IntN(len(names))
			end := min(first+1+random.IntN(50<<(round%3*3)), len(names))
			x.Remove(uint64(first), uint64(end-1))
			clear(names[first:end])
		}
		for _, filter := range []string{">", "1.>", "*.7.*", "*.*.1", "0.0.0", "2.*", "2.1.*"} {
			var want []uint64
			var subjects []string
			for ordinal, name := range names {
				if name != "" && subject.Match(filter, name) {
					want, subjects = append(want, uint64(ordinal)), append(subjects, name)
				}
			}
			if got, _ := search(&x, uint64(len(names)), filter, filter); !slices.Equal(got, want) {
				t.Fatalf("round %d: %s finds %d entries, want %d", round, filter, len(got), len(want))
			}
			var walked []*Subject
			for w := (Walk{Filter: filter, Sorted: true}); !w.Done(); x.Tidy(3) {
				walked, _ = w.Step(&x, walked, 100)
			}
			slices.Sort(subjects)
			if !slices.EqualFunc(walked, slices.Compact(subjects), func(s *Subject, name string) bool { return s.Name() == name }) {
				t.Fatalf("round %d: %s walks over the wrong subjects", round, filter)
			}
		}
	}
}

// manyKeys returns an Index of that many keys, which have been overwritten at random, and the ordinal after its last.
func manyKeys(keys, overwrites int) (x *Index, end uint64) {
	x, random := new(Index), rand.New(rand.NewPCG(2, 0))
	for i, key := range slices.Concat(random.Perm(keys), make([]int, overwrites)) {
		if i >= keys {
			key = random.IntN(keys)
		}
		name := fmt.Appendf(nil, "kv.%07d.%s.x", key, []string{"rare", "some"}[min(key%(keys/4), 1)])
		old := x.Find(name).Before(1 << 60)
		if x.Add(Entry{Ordinal: uint64(i + 1), ID: sorted.Key{Seq: uint64(i)}}, name); old != 0 {
			x.Remove(old, old)
		}
	}
	return x, uint64(keys + overwrites + 1)
}

func TestWildcardWithFewMatchesDoesLittleWork(t *testing.T) {
	const keys = 50_000
	x, end := manyKeys(keys, 0)
	for filter, want := range map[string]int{"kv.0000007.>": 1, "kv.*.rare.*": 4, "*.*.rare.>": 4, "kv.*": 0, "*.*.*.y": 0} {
		if found, work := search(x, end, filter); len(found) != want || work > keys/10 {
			t.Errorf("%s has %d matches, and took the work of %d", filter, len(found), work)
		}
	}
}

// BenchmarkMemory compares the heap that a million keys take with what Memory says. Their subjects have 17 bytes.
func BenchmarkMemory(b *testing.B) {
	const keys = 1_000_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := heap()
		x, _ := manyKeys(keys, 3*keys)
		b.ReportMetric((heap()-before)/keys, "heap-B/key")
		b.ReportMetric(float64(x.Memory())/keys, "counted-B/key")
	}
}

func TestLeavesThatArePassedOverCountAsWork(t *testing.T) {
	x, _ := manyKeys(10_000, 0)
	w := Walk{Filter: "*.*.*.*.*.absent"}
	if _, work := w.Step(x, nil, maxStep); work < len(x.tree.branches)/leavesPerWork {
		t.Errorf("%d leaves took the work of %d", len(x.tree.branches), work)
	}
}
