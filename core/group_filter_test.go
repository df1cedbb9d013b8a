package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// addressed appends an entry for each subject to s, with the next ms as its ID.
func (r *rig) addressed(subjects ...string) {
	r.t.Helper()
	for _, name := range subjects {
		info, _ := r.tx().Stream("s")
		_, err := r.tx().Append("s", fields(SubjectField, name), AppendOptions{Choice: GivenID, ID: ID{Ms: info.LastID.Ms + 1}})
		r.must(err)
	}
}

func (r *rig) filtered(group string, filters ...string) {
	r.t.Helper()
	r.must(r.tx().CreateGroup("s", group, GroupOptions{MakeStream: true}))
	r.must(r.tx().SetFilter("s", group, filters))
}

func (r *rig) length() int64 {
	info, _ := r.tx().Stream("s")
	return info.Len
}

func TestFilterPicksEntriesAndCountsLag(t *testing.T) {
	r := newRig(t)
	r.filtered("g", "eu.>", "s")
	r.addressed("us.a", "eu.a", "eu", "eu.b.c", "us.b")
	_, err := r.tx().Append("s", fields("no", "subject"), AppendOptions{Choice: GivenID, ID: ID{Ms: 6}})
	r.must(err)
	expect(t, r.group().Lag, 3)
	expect(t, r.read("a", ReadOptions{Count: 1}), "2")
	r.restart()
	expect(t, r.group().Lag, 2)
	expect(t, r.read("a", ReadOptions{}), "4 6")
	expect(t, r.e.streams["s"].groups[0].held.Len(), 0)

	r.must(r.tx().SetFilter("s", "g", nil))
	r.must(r.tx().SetCursor("s", "g", Position{}))
	expect(t, r.read("a", ReadOptions{}), "1 2 3 4 5 6")
	expect(t, errors.Is(r.tx().SetFilter("s", "g", []string{"a..b"}), ErrInvalid), true)
}

func TestFilterOverALongColdBacklog(t *testing.T) {
	r := newRig(t)
	r.filtered("g", "rare")
	r.addressed(slices.Repeat([]string{"common"}, 3*searchBudget)...)
	r.addressed("rare")
	r.addressed(slices.Repeat([]string{"common"}, minSkipped)...)
	r.seal()
	r.evict()
	r.restart()
	expect(t, r.read("a", ReadOptions{Retry: true}), "")
	woken := r.woken
	r.tick(1)
	expect(t, r.woken > woken, true)
	expect(t, r.read("a", ReadOptions{Retry: true}), fmt.Sprint(3*searchBudget+1))

	// The next restart has nothing to read again.
	expect(t, r.read("a", ReadOptions{Retry: true}), "")
	expect(t, r.group().Cursor.Ms, 3*searchBudget+1+minSkipped)

	r.loadsInside = 0
	r.must(r.tx().SetCursor("s", "g", Position{}))
	expect(t, r.group().Lag, 1)
	expect(t, r.loadsInside, 0)
}

func TestWorkQueueWithFiltersKeepsWhatNobodyHasHad(t *testing.T) {
	r := newRig(t)
	r.filtered("g", "eu")
	r.filtered("idle", "us")
	r.must(r.tx().SetRetention("s", Retention{DropAcked: true}))
	r.addressed("us", "eu", "asia", "eu")
	expect(t, r.read("a", ReadOptions{}), "2 4")
	_, err := r.tx().Ack("s", "g", idsOf(2))
	r.must(err)
	r.restart() // the idle group has now looked at nothing
	_, err = r.tx().Ack("s", "g", idsOf(4))
	r.must(err)
	r.tick(10_000)
	expect(t, r.length(), 2)

	trimmed, err := r.tx().Trim("s", TrimOptions{By: ByMaxLen, Refs: OnlyAcked})
	r.must(err)
	expect(t, trimmed, 1)
	entry, _, _ := r.tx().At("s", 1)
	expect(t, entry.ID, ID{Ms: 1})
}

// Every matching entry goes out once, and in the order of its key.
func TestFilterWithOrder(t *testing.T) {
	for seed := range uint64(20) {
		random, r := rand.New(rand.NewPCG(seed, 5)), newRig(t)
		r.filtered("g", "in.*")
		r.must(r.tx().SetPolicy("s", "g", Policy{OrderBy: SubjectField}))
		var subjects []string
		waiting, busy, lag := map[string][]uint64{}, map[string]uint64{}, int64(0)
		for step := 0; step < 400 || lag > 0; step++ {
			name := fmt.Sprint([]string{"in.", "out."}[random.IntN(2)], random.IntN(3))
			switch roll := random.IntN(20); {
			case roll < 9 && step < 400:
				r.addressed(name)
				if subjects = append(subjects, name); name[0] == 'i' {
					waiting[name], lag = append(waiting[name], uint64(len(subjects))), lag+1
				}
			case roll < 14:
				for word := range strings.FieldsSeq(r.read("a", ReadOptions{Count: 2})) {
					id, _ := ParseID(word + "-0")
					key := subjects[id.Ms-1]
					expect(t, [2]uint64{busy[key], id.Ms}, [2]uint64{0, waiting[key][0]})
					busy[key], waiting[key], lag = id.Ms, waiting[key][1:], lag-1
				}
			case roll < 19:
				_, err := r.tx().Ack("s", "g", idsOf(busy[name]))
				r.must(err)
				delete(busy, name)
			default:
				r.seal()
				r.evict()
				r.restart()
			}
			expect(t, r.group().Lag, lag)
		}
	}
}

func TestFilteredGroupsShareOneScan(t *testing.T) {
	const groups, entries = 12, 3000
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	subjectAt := func(ms int) string { return fmt.Sprint("k.", ms%5) }
	for ms := 1; ms <= entries; ms++ {
		r.addressed(subjectAt(ms))
	}
	filters := func(g int) []string { return [][]string{{subjectAt(g)}, {"k.*"}, {"k.0", subjectAt(g)}}[g%3] }
	cursor := func(g int) int { return (groups - g) * 211 } // each group starts behind the one before
	for g := range groups {
		r.filtered(fmt.Sprint(g), filters(g)...)
		r.must(r.tx().SetCursor("s", fmt.Sprint(g), Position{After: ID{Ms: uint64(cursor(g))}}))
	}
	r.seal()
	r.evict()
	r.restart()

	deleted := map[int]bool{}
	for g := range groups {
		want := int64(0)
		for ms := cursor(g) + 1; ms <= entries; ms++ {
			if !deleted[ms] && (g%3 == 1 || slices.Contains(filters(g), subjectAt(ms))) {
				want++
			}
		}
		r.loads = 0
		info, err := r.tx().Group("s", fmt.Sprint(g))
		r.must(err)
		if expect(t, info.Lag, want); g > 0 && r.loads > 3 {
			t.Fatalf("group %d loaded %d blocks", g, r.loads)
		}
		ms := entries - random.IntN(1000) // it may have been tested already
		_, err = r.tx().Delete("s", idsOf(uint64(ms)), KeepRefs)
		r.must(err)
		deleted[ms] = true
	}
}
