package core

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/internal/transfer"
)

// imported returns a rig with the stream s under import. The IDs 1-0 and 2-0 are pending with
// consumer a in group g. The policy and retention would remove them at once if they were not
// suspended.
func imported(t *testing.T) *rig {
	r := newRig(t)
	r.fill(0)
	r.must(r.tx().SetPolicy("s", "g", Policy{AckWait: 1, MaxDeliveries: 1}))
	r.must(r.tx().SetRetention("s", Retention{MaxAge: 1}))
	for _, step := range []transfer.Step{
		transfer.Begin{Source: "old"},
		transfer.Add{Entries: []transfer.Entry{{ID: transfer.ID{Ms: 1}, Fields: fields("f", "v")}, {ID: transfer.ID{Ms: 2}, Fields: fields("f", "v")}}},
		transfer.Group{Name: "g", Cursor: transfer.ID{Ms: 2}, Read: 2},
		transfer.Pend{Group: "g", Entries: []transfer.Pending{{ID: transfer.ID{Ms: 1}, Consumer: "a", Count: 1}, {ID: transfer.ID{Ms: 2}, Consumer: "a", Count: 1}}},
	} {
		r.must(r.tx().Import("s", "t", step))
	}
	return r
}

func TestImportSurvivesRestartsAndThenTimesOut(t *testing.T) {
	r := imported(t)
	want := r.dump()
	r.restart()
	r.tick(importTimeout / 2)
	r.seal()
	r.evict()
	r.restart()
	r.tick(importTimeout/2 - 1)
	expect(t, r.dump(), want)
	r.tick(1)
	info, _ := r.tx().Stream("s")
	expect(t, show(r.tx().Inspect("s").State, info.Len, r.group().Pending), show(transfer.InUse, 0, 0))
}

func TestAnImportNeedsItsTokenAndSource(t *testing.T) {
	r := imported(t)
	for token, step := range map[string]transfer.Step{"other": transfer.Drop{}, "new": transfer.Begin{Source: "another"}, "t": transfer.Add{}} {
		expect(t, errors.Is(r.tx().Import("s", token, step), ErrInvalid), true)
	}
	r.must(r.tx().Import("s", "new", transfer.Begin{Source: "old"}))
	expect(t, errors.Is(r.tx().Import("s", "t", transfer.Drop{}), ErrInvalid), true)
}

func TestDeclaredGroupsEndNoImport(t *testing.T) {
	r := imported(t)
	r.must(r.tx().Declare("s", DeclaredGroup{Name: "late", StartAtEnd: true}))
	r.must(r.tx().Import("s", "t", transfer.Head{Last: transfer.ID{Ms: 5}}))
	late, _ := r.tx().Group("s", "late")
	expect(t, late.Cursor, ID{Ms: 5})
}

func TestAnyOtherChangeEndsAnImport(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	data := func(tx *Tx) string {
		info, _ := tx.Stream("s")
		return show(info, show(tx.Groups("s")), show(tx.Consumers("s", "g")), show(tx.Pending("s", "g", PendingOptions{End: MaxID()})))
	}
	for range 2000 {
		r := imported(t)
		before := data(r.tx())
		r.tick(5)
		show(randomOperation(random, r)(r.tx())...)
		if r.restart(); r.tx().Inspect("s").State == transfer.Importing {
			expect(t, data(r.tx()), before)
		}
	}
}

// randomImport is a run of steps on a stream, which is made anew for them if it is in use.
func randomImport(tx *Tx, stream, group, consumer string, n int64) []any {
	if tx.Inspect(stream).State != transfer.Importing {
		tx.DeleteStream(stream)
	}
	results := []any{tx.Import(stream, "t", transfer.Begin{Source: "old"})}
	info, _ := tx.Stream(stream)
	next := transfer.ID{Ms: info.LastID.Ms + 1}
	for _, step := range []transfer.Step{
		transfer.Add{After: transfer.ID(info.LastID), Entries: []transfer.Entry{{ID: next, Fields: fields("k", "1")}}},
		transfer.Group{Name: group, Cursor: next, Read: n - 1},
		transfer.Pend{Group: group, Entries: []transfer.Pending{{ID: next, Consumer: consumer, Time: n - 1, Count: n}, {ID: transfer.ID{Seq: 1}, Consumer: consumer}}},
		transfer.Consumer{Group: group, Name: consumer, Seen: n, Active: n - 1},
	} {
		results = append(results, tx.Import(stream, "t", step))
	}
	return results
}
