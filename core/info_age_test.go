package core

import (
	"fmt"
	"math"
	"testing"
)

// addEachSecond appends an entry for each subject to s, and lets a second pass after each. IDs count from 1, or are times.
func (r *rig) addEachSecond(counted bool, subjects ...string) (ids []ID) {
	for i, subject := range subjects {
		opts := AppendOptions{}
		if counted {
			opts = AppendOptions{Choice: GivenID, ID: ID{Ms: uint64(i + 1)}}
		}
		id, err := r.tx().Append("s", fields(SubjectField, subject), opts)
		r.must(err)
		ids, r.now = append(ids, id), r.now+1000
	}
	r.seal()
	r.evict()
	return ids
}

func (r *rig) expectAges(backlog, pending string) {
	r.t.Helper()
	text := func(ms int64, known bool, err error) string {
		if r.must(err); !known {
			return "none"
		}
		return fmt.Sprint(ms/1000, "s")
	}
	expect(r.t, text(r.tx().BacklogAge("s", "g"))+" "+text(r.tx().PendingAge("s", "g")), backlog+" "+pending)
}

func TestBacklogAgeIsThatOfTheOldestUnacknowledgedEntry(t *testing.T) {
	for _, counted := range []bool{false, true} {
		r := newRig(t)
		r.now = today
		r.filtered("g", "a.*")
		r.must(r.tx().SetPolicy("s", "g", Policy{OrderBy: SubjectField}))
		r.expectAges("none", "none")
		ids := r.addEachSecond(counted, "other", "a.gone", "a.1", "a.1", "a.2", "other")
		r.expectAges("5s", "none")
		_, err := r.tx().Delete("s", ids[1:2], KeepRefs)
		r.must(err)
		r.expectAges("4s", "none")
		r.read("c", ReadOptions{}) // the second a.1 is held
		r.expectAges("4s", "4s")
		ack := func(i int) {
			_, err := r.tx().Ack("s", "g", ids[i:i+1])
			r.must(err)
		}
		ack(2)
		r.restart()
		r.expectAges("3s", "2s")
		r.read("c", ReadOptions{})
		ack(3)
		ack(4)
		r.expectAges("none", "none")
	}
}

func TestTimesGiveIDsEvenIfTheIDsAreNotTimes(t *testing.T) {
	for _, counted := range []bool{false, true} {
		r := newRig(t)
		r.now = today
		ids := r.addEachSecond(counted, "a", "a", "a")
		for _, c := range []struct{ at, fromHere, upToHere int64 }{{-1, 3, 0}, {0, 3, 1}, {500, 2, 1}, {2000, 1, 3}, {2500, 0, 3}, {hour, 0, 3}} {
			lowest, highest, err := r.tx().IDsAt("s", today+c.at)
			r.must(err)
			from, _ := r.tx().Range("s", RangeOptions{Start: lowest, End: MaxID()})
			upTo, _ := r.tx().Range("s", RangeOptions{End: highest})
			expect(t, fmt.Sprint(counted, c.at, from.Len(), upTo.Len()), fmt.Sprint(counted, c.at, c.fromHere, c.upToHere))
			if next, _ := ids[2].Next(); counted && next.Less(lowest) {
				t.Errorf("from %d on, the IDs up to %v would be skipped", c.at, lowest)
			}
		}
	}
	lowest, highest, err := newRig(t).tx().IDsAt("missing", 7)
	expect(t, show(lowest, highest, err), show(ID{7, 0}, ID{7, math.MaxUint64}, nil))
}
