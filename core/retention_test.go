package core

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// retained runs a test on the stream that fill makes, once in memory and once
// with every step starting on cold blocks.
func retained(t *testing.T, n uint64, retention Retention, test func(r *rig, step func())) {
	for _, cold := range []bool{false, true} {
		t.Run(fmt.Sprint("cold ", cold), func(t *testing.T) {
			r := newRig(t)
			step := func() {
				if r.seal(); cold {
					r.evict()
				}
			}
			r.fill(n)
			step()
			r.tx().Retain("s", retention)
			test(r, step)
		})
	}
}

// add appends the entry ms-0, which takes 8 bytes as those of fill do.
func (r *rig) add(ms uint64) error {
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: ms}})
	return err
}

func (r *rig) ack(group string, ms ...uint64) {
	r.t.Helper()
	for _, ms := range ms {
		_, err := r.tx().Ack("s", group, []ID{{Ms: ms}})
		r.must(err)
	}
}

func (r *rig) expectKept(want string) {
	r.t.Helper()
	entries, err := r.tx().Range("s", RangeOptions{End: MaxID()})
	r.must(err)
	var got []string
	for entry, err := range entries.All() {
		r.must(err)
		got = append(got, fmt.Sprint(entry.ID.Ms))
	}
	expect(r.t, strings.Join(got, " "), want)
}

func (r *rig) expectFull(err error, text string) {
	r.t.Helper()
	if !errors.Is(err, ErrFull) || err.Error() != text {
		r.t.Fatalf("got %v, want %s", err, text)
	}
}

func TestLimitsDropTheOldestAndCountTheUnacknowledged(t *testing.T) {
	for _, limit := range []Retention{{MaxEntries: 3}, {MaxBytes: 31}} {
		retained(t, 5, limit, func(r *rig, step func()) {
			expect(t, r.read("c", ReadOptions{Count: 2}), "1 2")
			r.ack("g", 1)
			step()
			r.tick(1) // the limit is new
			r.expectKept("3 4 5")
			expect(t, r.dropped, 1)
			step()
			r.must(r.add(6))
			r.expectKept("4 5 6")
			expect(t, r.dropped, 2)
			r.restart() // with no retention: the drops were logged
			r.expectKept("4 5 6")
		})
	}
}

func TestEntryAboveMaxBytesDropsNothing(t *testing.T) {
	retained(t, 2, Retention{MaxBytes: 100}, func(r *rig, _ func()) {
		_, err := r.tx().Append("s", fields("n", strings.Repeat("v", 100)), AppendOptions{})
		expect(t, errors.Is(err, ErrTooLarge), true)
		r.expectKept("1 2")
	})
}

func TestRefusalNamesTheLimitAndTheGroup(t *testing.T) {
	for text, limit := range map[string]Retention{
		"max_entries of 3": {MaxEntries: 3, KeepUnacked: true},
		"max_bytes of 24":  {MaxBytes: 24, KeepUnacked: true},
	} {
		retained(t, 3, limit, func(r *rig, step func()) {
			r.must(r.tx().CreateGroup("s", "done", GroupOptions{Start: Position{End: true}}))
			refusal := `stream "s" is at its ` + text + `, and group "g" has not acknowledged its oldest entries`
			r.expectFull(r.add(4), refusal)
			r.read("c", ReadOptions{})
			r.ack("g", 2)
			step()
			r.expectFull(r.add(4), refusal)
			r.ack("g", 1)
			step()
			r.must(r.add(4))
			r.expectKept("2 3 4")
			expect(t, r.dropped, 0)
		})
	}
}

func TestRefuseWhenFullKeepsAcknowledgedEntriesToo(t *testing.T) {
	retained(t, 2, Retention{MaxEntries: 2, RefuseWhenFull: true}, func(r *rig, step func()) {
		r.read("c", ReadOptions{NoAck: true})
		step()
		r.expectFull(r.add(3), `stream "s" is at its max_entries of 2`)
		_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: 3}, Trim: TrimOptions{By: ByMaxLen, MaxLen: 2}})
		r.must(err)
		r.expectKept("2 3")
	})
}

func TestManyEntriesFitTogetherOrNotAtAll(t *testing.T) {
	retained(t, 2, Retention{MaxEntries: 3, RefuseWhenFull: true}, func(r *rig, _ func()) {
		_, err := r.tx().AppendAll("s", [][][]byte{fields("n", "v"), fields("n", "v")})
		expect(t, errors.Is(err, ErrFull), true)
		r.expectKept("1 2")
	})
}

func TestMaxAgeNeedsNoTraffic(t *testing.T) {
	retained(t, 2, Retention{MaxAge: 5000}, func(r *rig, step func()) {
		r.tick(2000)
		r.must(r.add(3000))
		step()
		r.tick(2999)
		r.expectKept("1 2 3000")
		r.tick(1)
		r.expectKept("3000")
		at, ok := r.e.Deadline()
		expect(t, fmt.Sprint(at, ok), "8000 true")
		step()
		r.tick(2000)
		r.expectKept("")
		expect(t, r.dropped, 3)
	})
}

func TestMaxAgeWaitsForAcknowledgements(t *testing.T) {
	retained(t, 3, Retention{MaxAge: 10, KeepUnacked: true}, func(r *rig, step func()) {
		r.read("c", ReadOptions{})
		r.ack("g", 1, 3)
		step()
		r.tick(10)
		r.expectKept("2 3")
		r.ack("g", 2)
		step()
		r.tick(sweepEvery)
		r.expectKept("")
		expect(t, r.dropped, 0)
	})
}

func TestDropAckedWaitsForEveryGroup(t *testing.T) {
	retained(t, 4, Retention{DropAcked: true}, func(r *rig, step func()) {
		r.must(r.tx().CreateGroup("s", "h", GroupOptions{}))
		r.read("c", ReadOptions{})
		r.ack("g", 2, 3)
		_, err := r.tx().Read("s", "h", "c", ReadOptions{Count: 2})
		r.must(err)
		r.tick(ackedSweepDelay)
		r.expectKept("1 2 3 4")
		step()
		r.ack("h", 1, 2)
		r.expectKept("1 3 4")
		step()
		r.must(r.tx().DestroyGroup("s", "h"))
		r.tick(ackedSweepDelay)
		r.expectKept("1 4")
		r.must(r.tx().DestroyGroup("s", "g"))
		r.tick(ackedSweepDelay)
		r.expectKept("1 4") // with no group, nothing counts as acknowledged
	})
}
