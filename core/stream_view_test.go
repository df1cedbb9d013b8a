package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// Views, Last and ReadEach give what a plain search of the stream gives, whatever is cold or deleted.
func TestReadsByOrdinalAgreeWithRange(t *testing.T) {
	for seed := range uint64(8) {
		random, r := rand.New(rand.NewPCG(seed, 7)), newRig(t)
		r.filtered("g", "k.0")
		for range 3000 {
			r.addressed(fmt.Sprint("k.", random.IntN(1+int(seed*seed*seed))))
		}
		for range 300 {
			_, err := r.tx().Delete("s", idsOf(1+random.Uint64N(3000)), KeepRefs)
			r.must(err)
		}
		var want []uint64
		all, _ := r.tx().Range("s", RangeOptions{End: MaxID()})
		for entry := range all.All() {
			if name, _ := entry.Field(SubjectField); string(name) == "k.0" {
				want = append(want, entry.Ordinal)
			}
		}
		r.seal()
		r.evict()
		r.loadsInside = 0
		last, err := r.tx().Last("s", []string{"k.0"})
		r.must(err)
		expect(t, last.Ordinal, want[len(want)-1])
		next, err := r.tx().OrdinalAfter("s", last.ID)
		expect(t, fmt.Sprint(next, err), fmt.Sprint(last.Ordinal+1, nil))
		none, err := r.tx().Last("s", []string{"none"})
		expect(t, fmt.Sprint(none.Ordinal, err, r.loadsInside), "0 <nil> 0")

		view, err := r.tx().NewView("s", 0, []string{"k.0"})
		r.must(err)
		lag, _ := r.tx().ViewLag(view, false)
		expect(t, [2]int64{lag, r.group().Lag}, [2]int64{int64(len(want)), int64(len(want))})
		for _, read := range []func(ReadOptions, func(Candidate) bool) (bool, error){
			func(o ReadOptions, accept func(Candidate) bool) (bool, error) {
				return r.tx().ReadView(view, o, accept)
			},
			func(o ReadOptions, accept func(Candidate) bool) (bool, error) {
				return r.tx().ReadEach("s", "g", "a", o, accept)
			},
		} {
			var got []uint64
			for len(got) < len(want) {
				r.tick(1)
				_, err := read(ReadOptions{Count: 1 + random.Int64N(200)}, func(c Candidate) bool {
					if random.IntN(50) == 0 {
						return false
					}
					got = append(got, c.Ordinal)
					expect(t, c.Lag, int64(len(want)-len(got)))
					return true
				})
				r.must(err)
			}
			expect(t, slices.Equal(got, want), true)
		}
		expect(t, r.group().Pending, len(want))
	}
}

func TestSubjectsAndNotesGoWithTheirStream(t *testing.T) {
	r := newRig(t)
	capturer := func(subject string) string { name, _ := r.tx().Capturer(subject); return name }
	r.fill(0)
	r.must(errors.Join(r.tx().CreateStream("t"), r.tx().SetSubjects("s", []string{"a.>"}), r.tx().SetStreamNote("s", "k", "v"), r.tx().SetGroupNote("s", "g", "k", "w")))
	expect(t, errors.Is(r.tx().SetSubjects("t", []string{"*.b"}), ErrOverlap), true)
	expect(t, errors.Is(r.configure(ConfiguredStream{Name: "t", Subjects: []string{"a.b"}}), ErrOverlap), true)
	r.seal()
	r.evict()
	r.must(r.tx().Rename("s", "u"))
	r.restart()
	note, _ := r.tx().GroupNote("u", "g", "k")
	expect(t, capturer("a.b")+r.tx().StreamNote("u", "k")+note, "uvw")

	r.must(errors.Join(r.tx().SetSubjects("u", nil), r.tx().SetStreamNote("u", "k", ""), r.tx().SetSubjects("t", []string{"a.b"}), r.tx().Expire("t", r.now+5)))
	r.seal()
	r.evict()
	r.restart()
	expect(t, capturer("a.b")+capturer("a.c")+r.tx().StreamNote("u", "k"), "t")
	r.now += 10
	expect(t, capturer("a.b"), "")
}
