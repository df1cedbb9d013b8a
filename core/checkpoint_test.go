package core

import (
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSlowStreamHasFewBlocksAndFewCopies(t *testing.T) {
	r := newRig(t)
	const entries = 500
	for ms := range uint64(entries) {
		r.must(r.add(ms + 1))
		r.seal()
		r.evict()
	}
	info, err := r.tx().Stream("s")
	r.must(err)
	if perEntry := r.written / entries; info.Blocks > 12 || perEntry > 120 {
		t.Fatalf("%d entries lie in %d blocks, and each has cost %d bytes of writing", entries, info.Blocks, perEntry)
	}
	want := r.dump()
	r.restart()
	expect(t, r.dump(), want)
}

func TestTrimmedEntriesAreNeverWritten(t *testing.T) {
	r := newRig(t)
	r.fill(2000)
	_, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen})
	r.must(err)
	r.seal()
	r.evict()
	expect(t, r.written, 0)
}

func TestSelectionOutlivesItsTrimAndCompaction(t *testing.T) {
	r := newRig(t)
	r.fill(3)
	r.seal()
	r.evict()
	entries, err := r.tx().Range("s", RangeOptions{End: MaxID()})
	r.must(err)
	r.tx().DeleteStream("s")
	r.seal()
	r.evict()
	expect(t, show(entries), "1-0 1 5 <nil>;2-0 2 5 <nil>;3-0 3 5 <nil>;")
	r.seal()
	r.evict()
	expect(t, len(r.files), 0)
}

// TestOperationDuringALoadComesFirst lets another client act, and a compaction run, while an
// operation waits for the disk. The outcome must be as if the other client had gone first.
func TestOperationDuringALoadComesFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	hot, cold, overtaken := newRig(t), newRig(t), 0
	for step := range 4000 {
		operation, other := randomOperation(random, hot), randomOperation(random, hot)
		cold.seal()
		cold.evict()
		cold.meanwhile = func() {
			expect(t, show(other(cold.tx())...), show(other(hot.tx())...))
			cold.seal()
			cold.evict(slices.Collect(maps.Keys(cold.files))...)
			overtaken++
		}
		results := operation(cold.tx())
		cold.meanwhile = nil
		if got, want := show(results...), show(operation(hot.tx())...); got != want {
			t.Fatalf("step %d: got %.300s, want %.300s", step, got, want)
		}
	}
	if expect(t, cold.dump(), hot.dump()); overtaken < 200 {
		t.Fatalf("only %d operations were overtaken", overtaken)
	}
}

// FuzzRestore replaces one section of a checkpoint. Whatever is accepted must be readable.
func FuzzRestore(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 0))
	sample := newRig(f)
	sample.fill(20)
	for range 200 {
		randomOperation(random, sample)(sample.tx())
	}
	sample.seal()
	sample.evict()
	for key, value := range sample.sections {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		r := &rig{t: t, e: New(Options{}), memoryStore: sample.memoryStore}
		r.sections = maps.Clone(r.sections)
		r.sections[key] = value
		if r.e.Checkpoints().Restore(r.blockAccess(), r.manifest, r.eachSection) == nil {
			expect(t, r.dump(), r.dump())
		}
	})
}

func TestStreamsThatGrowAlikeMergeWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.merge = 4000
	const streams, entries = 100, 200
	for range entries {
		for i := range streams {
			_, err := r.tx().Append(strconv.Itoa(i), fields("n", "v"), AppendOptions{})
			r.must(err)
		}
		before := r.written
		r.seal()
		if r.evict(); r.written-before > r.merge+streams*20 {
			t.Fatalf("a checkpoint wrote %d bytes", r.written-before)
		}
	}
	blocks := 0
	for _, s := range r.e.streams {
		blocks += s.entries.Blocks()
	}
	if blocks > streams*entries/10 {
		t.Fatalf("the entries lie in %d blocks", blocks)
	}
}

func TestFailedLoadEndsAnOperationThatNoLongerNeedsIt(t *testing.T) {
	r := newRig(t)
	r.fill(5)
	r.seal()
	r.evict()
	r.loadErr = errors.New("damaged")
	r.meanwhile = func() { r.tx().DeleteStream("s") }
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Trim: TrimOptions{By: ByMaxLen, MaxLen: 3}})
	expect(t, err, r.loadErr)
}

func TestRedeliveriesKeepNoFieldsInMemory(t *testing.T) {
	r := newRig(t)
	r.must(r.tx().CreateGroup("s", "g", GroupOptions{MakeStream: true}))
	for ms := range uint64(200) {
		_, err := r.tx().Append("s", fields("n", strings.Repeat("v", 100_000)), AppendOptions{Choice: GivenID, ID: ID{Ms: ms + 1}})
		r.must(err)
	}
	r.read("c", ReadOptions{})
	r.seal()
	r.evict()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	own, err := r.tx().History("s", "g", "c", ID{}, 0)
	r.must(err)
	claimed, err := r.tx().AutoClaim("s", "g", "d", AutoClaimOptions{})
	r.must(err)
	if grown := heap() - before; grown > 1<<20 {
		t.Fatalf("two lists of 20 MB hold %d bytes", grown)
	}
	expect(t, strings.Count(show(own, claimed), " 100006 "), 400)
}

func TestClaimOfIDsAloneHoldsNoFile(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	r.read("c", ReadOptions{})
	r.seal()
	r.evict()
	result, err := r.tx().AutoClaim("s", "g", "d", AutoClaimOptions{})
	r.must(err)
	expect(t, show(slices.Collect(result.Claimed.IDs())), "[1-0 2-0] ")
	r.tx().DeleteStream("s")
	r.seal()
	r.evict()
	expect(t, len(r.files), 0)
	runtime.KeepAlive(result)
}
