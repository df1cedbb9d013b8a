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
