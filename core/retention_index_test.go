package core

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/core/internal/block"
)

// checkIndex fails unless each group's leaf is current and each inner node is the union of its children.
func (r *rig) checkIndex() {
	r.t.Helper()
	for _, s := range r.e.streams {
		if s.needs(); s.index == nil {
			continue
		}
		nodes, behind := s.index.nodes, 0
		for _, g := range s.groups {
			expect(r.t, nodes[len(nodes)/2+g.leaf], g.needs())
			if g.countedBehind {
				behind++
			}
		}
		for i := 1; i < len(nodes)/2; i++ {
			expect(r.t, nodes[i], nodes[2*i].union(&nodes[2*i+1]))
		}
		expect(r.t, s.behind.groups, behind)
	}
}

func TestIndexOfNeedsFollowsEveryOperation(t *testing.T) {
	for seed := range uint64(8) {
		random, r := rand.New(rand.NewPCG(seed, 7)), newRig(t)
		r.tx().Retain("s", *randomRetention(seed))
		for range 500 {
			randomOperation(random, r)(r.tx())
			r.checkIndex()
			r.tick(random.Int64N(50))
			r.checkIndex()
		}
	}
}

// A trim or a delete must move from each group's lag to its count of trimmed entries exactly what it takes.
func TestManyGroupsCountWhatIsTrimmedUnread(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 8)), newRig(t)
	want := map[string]int64{}
	groups := func() []GroupInfo {
		infos, err := r.tx().Groups("s")
		r.must(err)
		return infos
	}
	r.fill(0)
	for step := range 2000 {
		name, key, n := fmt.Sprint(random.IntN(24)), fmt.Sprint(random.IntN(3)), random.Int64N(6)
		switch tx, roll := r.tx(), random.IntN(40); {
		case roll < 4:
			_ = tx.CreateGroup("s", name, GroupOptions{Start: Position{End: n < 3}})
		case roll == 4:
			_ = tx.DestroyGroup("s", name)
			delete(want, name)
		case roll == 5:
			_ = tx.SetFilter("s", name, []string{key}[:n%2])
		case roll == 6:
			_ = tx.SetPolicy("s", name, Policy{OrderBy: SubjectField})
		case roll == 7:
			_ = tx.SetCursor("s", name, Position{After: ID{Ms: uint64(r.now - 3*n)}})
		case roll < 16:
			_, _ = tx.Read("s", name, "c", ReadOptions{Count: n})
		case roll < 32:
			_, err := tx.Append("s", fields(SubjectField, key), AppendOptions{})
			r.must(err)
		default:
			before := groups()
			var err error
			if id := (ID{Ms: uint64(r.now - 2*n)}); roll < 36 {
				_, err = tx.Trim("s", TrimOptions{By: ByMaxLen, MaxLen: 8 + n})
			} else {
				_, err = tx.Delete("s", []ID{id, {Ms: id.Ms - 3}, id}, Refs(n%3))
			}
			r.must(err)
			for i, g := range groups() {
				want[g.Name] += before[i].Lag - g.Lag
				expect(t, g.TrimmedUnread, want[g.Name])
			}
		}
		r.checkIndex()
		if r.tick(1); step%70 == 0 {
			r.seal()
			r.evict()
		} else if step%300 == 0 {
			r.restart()
		}
	}
}

func TestRemovingAnEntryLeavesOtherGroupsAlone(t *testing.T) {
	const groups = 512
	r := newRig(t)
	r.fill(10)
	for i := range groups {
		name := fmt.Sprint(i)
		r.must(r.tx().CreateGroup("s", name, GroupOptions{Start: Position{End: i%4 == 0}}))
		switch i % 4 {
		case 1:
			r.must(r.tx().SetFilter("s", name, []string{name}))
		case 2:
			r.must(r.tx().SetPolicy("s", name, Policy{MaxDeliveries: 3}))
			_, err := r.tx().Read("s", name, "c", justOne)
			r.must(err)
		}
	}
	r.tick(0)
	trim := TrimOptions{By: ByMaxLen, MaxLen: 10}
	for ms := range uint64(12) {
		r.addTrimming(11+ms, trim)
	}
	s, tested := r.e.streams["s"], 0
	r.seal()
	r.addTrimming(23, trim)
	newest := s.entries.Last()
	for range s.groupsThat(func(n *needs) bool {
		tested++
		return n.uncounted.reaches(block.End-1, MaxID()) || n.listedIn(0, newest) || n.firstUnmarked != MaxID()
	}) {
		t.Fatal("a trim would still visit a group")
	}
	expect(t, tested, 1)
}

func TestEntriesTrimmedUnreadAreReportedOnce(t *testing.T) {
	r := newRig(t)
	r.fill(10)
	r.must(r.tx().CreateGroup("s", "h", GroupOptions{}))
	r.addTrimming(11, TrimOptions{By: ByMaxLen, MaxLen: 10})
	r.restart()
	var got string
	r.e.opts.TrimmedUnread = func(stream, group string, n int64) { got += fmt.Sprint(stream, ".", group, ":", n, " ") }
	r.read("a", justOne)
	r.addTrimming(12, TrimOptions{By: ByMaxLen, MaxLen: 8})
	r.e.ReportTrimmedUnread()
	r.e.ReportTrimmedUnread()
	expect(t, got, "s.g:2 s.h:3 ")
	r.addTrimming(13, TrimOptions{By: ByMaxLen, MaxLen: 8})
	r.must(r.tx().DestroyGroup("s", "h"))
	r.tx().DeleteStream("s")
	r.e.ReportTrimmedUnread()
	expect(t, got, "s.g:2 s.h:3 s.h:1 s.g:1 ")
}
