package core

import (
	"strings"
	"testing"
)

func (r *rig) delay(value string, opts DelayOptions) ID {
	r.t.Helper()
	ticket, err := r.tx().Delay("s", fields("n", value), opts)
	r.must(err)
	return ticket
}

// values shows the stream s.
func (r *rig) values() string {
	var got []string
	entries, _ := r.tx().Range("s", RangeOptions{End: MaxID()})
	for entry, err := range entries.All() {
		r.must(err)
		value, _ := entry.Field("n")
		got = append(got, string(value))
	}
	return strings.Join(got, " ")
}

func TestDelayedEntriesComeInTheOrderOfTheirTimes(t *testing.T) {
	r := newRig(t)
	r.delay("d", DelayOptions{Delay: 200})
	r.delay("b", DelayOptions{At: 1100})
	r.delay("c", DelayOptions{Delay: 100})
	r.delay("a", DelayOptions{At: 5})
	cancelled := r.delay("never", DelayOptions{Delay: 100})
	expect(t, show(r.tx().CancelDelayed("s", []ID{cancelled, cancelled, {1, 1}})), "1 <nil> ")
	_, _ = r.tx().Trim("s", TrimOptions{By: ByMaxLen})
	r.seal()
	r.evict()
	for _, want := range []string{"a", "a b c", "a b c d", "a b c d"} {
		r.restart()
		r.tick(0)
		expect(t, r.values(), want)
		r.tick(99)
		expect(t, r.values(), want)
		r.now++
	}
	expect(t, r.e.streams["s"].deferred.entries.Len(), 0)
}

func TestDelayedEntryWaitsForRoom(t *testing.T) {
	r := newRig(t)
	r.tx().Retain("s", Retention{MaxEntries: 1, RefuseWhenFull: true})
	r.delay("a", DelayOptions{})
	r.delay("b", DelayOptions{})
	r.tick(0)
	expect(t, r.values(), "a")
	_, _ = r.tx().Trim("s", TrimOptions{By: ByMaxLen})
	r.tick(retryFull)
	expect(t, r.values(), "b")
}

func TestDelayIsIdempotentAsLongAsAnAppendIs(t *testing.T) {
	r := newRig(t)
	once := DelayOptions{Delay: 1_000_000, Producer: []byte("p"), Key: []byte("k")}
	ticket := r.delay("a", once)
	r.seal()
	r.evict()
	r.restart()
	r.tick(98_000)
	expect(t, r.delay("again", once), ticket)
	r.tick(2000)
	r.delay("b", once)
	r.tick(1_000_000)
	expect(t, r.values(), "a b")
}

func TestDelayedEntriesGoWithTheirStream(t *testing.T) {
	r := newRig(t)
	r.delay("moved", DelayOptions{Delay: 10})
	r.must(r.tx().Rename("s", "t"))
	r.delay("expired", DelayOptions{Delay: 10})
	r.must(r.tx().Expire("s", r.now+5))
	r.tick(10)
	r.must(r.tx().Rename("t", "s"))
	expect(t, r.values(), "moved")
	r.delay("deleted", DelayOptions{Delay: 10})
	r.tx().DeleteStream("s")
	_, timed := r.e.Deadline()
	expect(t, timed, false)
	expect(t, r.e.Checkpoints().Usage().Unplanned, 0)
}

func TestBadDelayIsRefused(t *testing.T) {
	r := newRig(t)
	for text, opts := range map[string]DelayOptions{"negative": {Delay: -1}, "3650 days": {Delay: MaxWait + 1}, "at most": {At: 1 << 62}} {
		_, err := r.tx().Delay("s", fields("n", "v"), opts)
		refusedWith(t, err, ErrInvalid, text)
	}
	_, err := r.tx().Delay("s", fields("n", strings.Repeat("v", 1<<20)), DelayOptions{})
	refusedWith(t, err, ErrTooLarge, "max_entry_size")
	expect(t, len(r.e.batch), 0)
}
