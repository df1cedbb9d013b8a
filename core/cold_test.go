package core

import (
	"maps"
	"math/rand/v2"
	"slices"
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

// TestOperationDuringALoadComesFirst has another client act, and a compaction
// run, while an operation waits for the disk. The outcome must be that of the
// two in turn.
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
		if r.e.Checkpoints().Restore(r.shelving(), r.manifest, r.eachSection) == nil {
			expect(t, r.dump(), r.dump())
		}
	})
}
