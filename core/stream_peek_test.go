package core

import (
	"fmt"
	"strings"
	"testing"
)

func TestSingleEntriesAreReadPastAFullCache(t *testing.T) {
	const entries, perBlock = 4000, 30
	value := func(ordinal uint64) string { return strings.Repeat(fmt.Sprintf("%05d", ordinal), 200) }
	r := newRig(t)
	r.cacheSize = 300 << 10
	r.restart()
	for ordinal := range uint64(entries) {
		_, err := r.tx().Append("s", fields("f", value(ordinal+1)), AppendOptions{})
		r.must(err)
	}
	r.seal()
	r.evict()
	r.restart()
	var kept []Entry
	read := func(ordinal uint64) {
		entry, _, err := r.tx().At("s", ordinal)
		r.must(err)
		kept = append(kept, entry)
	}
	for i := range uint64(500) {
		read(i*1237%entries + 1)
	}
	r.loads = 0
	for ordinal := range uint64(entries) {
		read(ordinal + 1)
	}
	if most := 2 * entries / perBlock; r.loads > most {
		t.Fatalf("reading in order took %d loads, want at most %d", r.loads, most)
	}
	for _, entry := range kept { // none shares memory with a later read
		got, _ := entry.Field("f")
		expect(t, string(got), value(entry.Ordinal))
	}
}

func TestAKeyIsReadFromThePageCacheWithoutReleasingTheLock(t *testing.T) {
	const keys = 4000
	value := func(key int) string { return strings.Repeat(fmt.Sprintf("%05d", key), 20) }
	r := newRig(t)
	r.tx().Retain("s", Retention{MaxPerSubject: 1})
	for key := range keys {
		_, err := r.tx().Append("s", fields("_subject", fmt.Sprint("k.", key), "f", value(key)), AppendOptions{})
		r.must(err)
	}
	r.seal()
	r.evict()
	for _, cached := range []bool{false, true} {
		r.pageCache, r.loads = cached, 0
		for i := range 310 {
			key := i * 1237 % keys
			entry, err := r.tx().Last("s", []string{fmt.Sprint("k.", key)})
			r.must(err)
			got, _ := entry.Field("f")
			expect(t, string(got), value(key))
		}
		if cached != (r.loads < 310/2) {
			t.Errorf("with the blocks in the page cache: %t, 310 reads took %d loads", cached, r.loads)
		}
	}
	for _, file := range r.files {
		for _, block := range file {
			if len(block) > 8<<10 {
				t.Fatalf("a block has %d bytes", len(block))
			}
		}
	}
}
