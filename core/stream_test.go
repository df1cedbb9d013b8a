package core

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func (r *rig) append(opts AppendOptions) ID {
	r.t.Helper()
	id, err := r.tx().Append("s", fields("n", "v"), opts)
	r.must(err)
	return id
}

func (r *rig) stream() StreamInfo {
	r.t.Helper()
	info, err := r.tx().Stream("s")
	r.must(err)
	return info
}

func TestGeneratedIDsRiseWhenTheClockStepsBack(t *testing.T) {
	r := newRig(t)
	r.now = 5000
	expect(t, r.append(AppendOptions{}), ID{5000, 0})
	r.now = 4000
	expect(t, r.append(AppendOptions{}), ID{5000, 1})
	r.restart()
	expect(t, r.append(AppendOptions{}), ID{5000, 2})
	r.append(AppendOptions{Choice: GivenID, ID: ID{5000, math.MaxUint64}})
	expect(t, r.append(AppendOptions{}), ID{5001, 0})
	r.append(AppendOptions{Choice: GivenID, ID: MaxID()})
	_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{})
	expect(t, err, ErrIDsExhausted)
}

func TestOrdinalsAreNotReusedWhenIDsAre(t *testing.T) {
	r := newRig(t)
	r.fill(3)
	expect(t, r.read("a", ReadOptions{}), "1 2 3")
	_, err := r.tx().Delete("s", []ID{{3, 0}}, KeepRefs)
	r.must(err)
	r.must(r.tx().SetLastID("s", ID{3, 0}, LastIDOptions{MaxDeletedID: ID{0, 1}}))
	r.must(r.tx().SetLastID("s", ID{2, 0}, LastIDOptions{EntriesAdded: new(int64(100))}))
	r.append(AppendOptions{Choice: GivenID, ID: ID{3, 0}})
	r.restart()

	_, found, _ := r.tx().At("s", 3)
	expect(t, found, false)
	entry, _, _ := r.tx().At("s", 4)
	expect(t, entry.ID, ID{3, 0})
	own, _ := r.tx().History("s", "g", "a", ID{2, 0}, 0)
	expect(t, own.list[0].Ordinal, 4)
	expect(t, r.group().Lag, 0)
}

func TestRefusalsChangeNothing(t *testing.T) {
	r, long := newRig(t), strings.Repeat("x", MaxNameSize+1)
	r.fill(1)
	r.seal()
	second := func(_ any, err error) error { return err }
	for i, c := range []struct{ got, want error }{
		{second(r.tx().Append("new", fields("n", strings.Repeat("v", 1<<20)), AppendOptions{})), ErrTooLarge},
		{second(r.tx().Append("new", make([][]byte, 2*MaxFields+2), AppendOptions{})), ErrTooLarge},
		{second(r.tx().Append(long, fields("n", "v"), AppendOptions{})), ErrTooLarge},
		{second(r.tx().Append("new", fields("n", "v"), AppendOptions{Producer: []byte(long)})), ErrTooLarge},
		{second(r.tx().Append("new", fields("n"), AppendOptions{})), ErrInvalid},
		{second(r.tx().Append("new", fields("n", "v"), AppendOptions{Choice: GivenID})), ErrIDTooSmall},
		{second(r.tx().Read("s", "g", long, ReadOptions{})), ErrTooLarge},
		{r.tx().CreateGroup("new", long, GroupOptions{MakeStream: true}), ErrTooLarge},
		{r.tx().Rename("s", long), ErrTooLarge},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
	expect(t, len(r.seal()), 0)
}

func TestExpiryIsLoggedAndTicked(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	r.must(r.tx().Expire("s", 2000))
	r.restart()
	expect(t, show(r.e.Deadline()), "2001 true ")
	r.now = 2000
	r.tick(0)
	expect(t, r.stream().Len, 1)
	r.now = 2001
	r.tick(0)
	r.now = 1000 // replay must not depend on the clock
	r.restart()
	expect(t, show(r.tx().Streams()), "0 0 ")
}

func TestIdempotencyRecordsSurviveAndExpire(t *testing.T) {
	r, once := newRig(t), AppendOptions{Producer: []byte("p"), Key: []byte("k")}
	first := r.append(once)
	r.restart()
	r.now += 99_999
	r.tick(0)
	expect(t, r.append(once), first)
	r.now++
	r.tick(0)
	r.restart()
	expect(t, r.stream().Producers, 0)
	expect(t, r.append(once), ID{uint64(r.now), 0})
	expect(t, r.stream().Duplicates, 1)
}

func TestDeclarationsBelongToTheName(t *testing.T) {
	for name, remove := range map[string]func(*rig){
		"delete":  func(r *rig) { r.tx().DeleteStream("s") },
		"flush":   func(r *rig) { r.tx().DeleteAllStreams() },
		"rename":  func(r *rig) { r.must(r.tx().Rename("s", "t")) },
		"replace": func(r *rig) { r.must(r.tx().Declare("t")); r.must(r.tx().Rename("t", "s")) },
		"destroy": func(r *rig) { r.must(r.tx().DestroyGroup("s", "g")) },
		"expiry":  func(r *rig) { r.must(r.tx().Expire("s", r.now+1)); r.now += 2; r.tick(0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.must(r.tx().Declare("s", DeclaredGroup{Name: "g", StartAtEnd: true}))
			r.append(AppendOptions{})
			remove(r)
			r.restart() // which declares nothing, so the batch must have done it
			expect(t, r.group().Lag, 0)
		})
	}
}

func TestScanShowsEveryLastingNameOnce(t *testing.T) {
	r, seen := newRig(t), map[string]int{}
	for i := range 200 {
		r.must(r.tx().CreateGroup(fmt.Sprint(i), "g", GroupOptions{MakeStream: true}))
	}
	for cursor, round := uint64(0), 0; cursor != 0 || round == 0; round++ {
		var names []string
		names, cursor = r.tx().Scan(cursor, 7)
		for _, name := range names {
			seen[name]++
		}
		r.must(r.tx().CreateGroup("next", "g", GroupOptions{MakeStream: true}))
		r.must(r.tx().Rename("next", fmt.Sprint(round*5)))
	}
	expect(t, len(seen), 200)
	for name, times := range seen {
		expect(t, fmt.Sprint(name, times), name+"1")
	}
}

func TestResultsDependOnWhatTheySaw(t *testing.T) {
	r := newRig(t)
	r.fill(1)
	r.read("a", ReadOptions{})
	r.must(r.tx().Declare("other"))
	r.seal()
	needs := func(look func(*Tx)) uint64 {
		tx := r.tx()
		look(tx)
		return tx.Needs()
	}
	r.now++
	expect(t, needs(func(tx *Tx) { _, _ = tx.Read("s", "g", "a", ReadOptions{}) }), 1)
	expect(t, show(r.e.Open()) != "0 false " && !r.e.awaited, true) // an empty poll asks for no sync
	expect(t, needs(func(tx *Tx) { _, _ = tx.Consumers("s", "g") }), 2)
	r.append(AppendOptions{})
	expect(t, needs(func(tx *Tx) { _, _ = tx.Stream("s") }), 2)
	expect(t, needs(func(tx *Tx) { _, _ = tx.Stream("other") }), 1)
	r.seal()
	r.tx().DeleteStream("s")
	expect(t, needs(func(tx *Tx) { _, _ = tx.Stream("s") }), 3)
	expect(t, needs(func(tx *Tx) { tx.Scan(0, 0) }), 3)
}

func TestAppendAllocatesOnlyBlocks(t *testing.T) {
	r, entry := newRig(t), fields("data", strings.Repeat("x", 100))
	tx, opts := r.tx(), AppendOptions{Trim: TrimOptions{By: ByMaxLen, MaxLen: 2000}}
	var spare []byte
	perThousand := testing.AllocsPerRun(20, func() {
		for range 1000 {
			_, _ = tx.Append("s", entry, opts)
		}
		_, spare = r.e.Seal(spare)
	})
	if perThousand > 30 {
		t.Errorf("1000 appends allocate %v times", perThousand)
	}
}
