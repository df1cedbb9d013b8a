package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// rig is an Engine with a clock that the test sets, and a log and checkpoints in memory.
type rig struct {
	t   testing.TB
	e   *Engine
	now int64
	log [][]byte
	memoryStore
	dropped int64
	merge   int64 // how many bytes each checkpoint may merge

	woken, abandoned, stalled int
	blocked                   string // a consumer that is waiting
	afterStep                 func() // called after each step of a tick
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, now: 1000, merge: 1 << 20, memoryStore: memoryStore{sections: map[string][]byte{}, files: map[uint64]map[int64][]byte{}}}
	r.restart()
	return r
}

func (r *rig) tx() *Tx {
	tx := new(Tx)
	r.e.Begin(tx, r.now)
	return tx
}

func (r *rig) seal() []byte {
	_, batch := r.e.Seal(nil)
	r.log = append(r.log, batch)
	return batch
}

// restart replaces the Engine by one made from the checkpoint and the log after it.
func (r *rig) restart() {
	if r.e != nil {
		r.seal()
	}
	r.e = New(Options{
		MaxEntrySize: 1 << 20, Dropped: func(_ string, n int64) { r.dropped += n },
		Abandoned: func(string, string) { r.abandoned++ }, Stalled: func(string, error) { r.stalled++ },
		Blocked: func(_, _, consumer string) bool { return consumer == r.blocked },
		Changed: func(_ string, how Change) {
			if how >= ChangedGroup {
				r.woken++
			}
		},
	})
	r.must(r.e.Checkpoints().Restore(r.blockAccess(), r.manifest, r.eachSection))
	for _, batch := range r.log[r.manifest.Index:] {
		r.must(r.e.Apply(batch))
	}
}

// evict makes every block cold, and empties those files. The open batch must be empty.
func (r *rig) evict(move ...uint64) {
	_, finish := r.startPlan(move)
	finish()
}

// startPlan starts a checkpoint, and returns the rest of it.
func (r *rig) startPlan(move []uint64) (_ *checkpoint.Plan, finish func()) {
	source := r.e.Checkpoints()
	plan, written := source.Plan(move, r.merge)
	return plan, func() {
		r.t.Helper()
		r.must(r.write(plan))
		written()
		source.Finish()
		for _, file := range source.Unused() {
			delete(r.files, file)
		}
	}
}

// tick lets time pass, and does the work that is then due.
func (r *rig) tick(ms int64) {
	r.t.Helper()
	r.now += ms
	for at, ok := r.e.Deadline(); ok && at <= r.now; at, ok = r.e.Deadline() {
		tx := r.tx()
		r.must(r.e.Tick(tx, func() {
			if r.e.Begin(tx, r.now); r.afterStep != nil {
				r.afterStep()
			}
		}))
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func fields(words ...string) (flat [][]byte) {
	for _, word := range words {
		flat = append(flat, []byte(word))
	}
	return flat
}

// fill makes the stream s with the IDs 1-0 to n-0, and the group g at its beginning.
func (r *rig) fill(n uint64) {
	r.t.Helper()
	r.must(r.tx().CreateGroup("s", "g", GroupOptions{MakeStream: true}))
	for ms := range n {
		_, err := r.tx().Append("s", fields("n", "v"), AppendOptions{Choice: GivenID, ID: ID{Ms: ms + 1}})
		r.must(err)
	}
}

// read returns what a consumer of g gets, as ms for a new entry and ms*count for
// one that was delivered before.
func (r *rig) read(consumer string, opts ReadOptions) string {
	r.t.Helper()
	d, err := r.tx().Read("s", "g", consumer, opts)
	r.must(err)
	var got []string
	for again, err := range d.Again.All() {
		r.must(err)
		got = append(got, fmt.Sprintf("%d*%d", again.ID.Ms, again.Deliveries))
	}
	for entry, err := range d.New.All() {
		r.must(err)
		got = append(got, fmt.Sprint(entry.ID.Ms))
	}
	return strings.Join(got, " ")
}

func (r *rig) group() GroupInfo {
	r.t.Helper()
	info, err := r.tx().Group("s", "g")
	r.must(err)
	return info
}

func expect[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// show prints results with their entries spelled out.
func show(results ...any) string {
	var text strings.Builder
	for _, result := range results {
		switch v := result.(type) {
		case Entries:
			for entry, err := range v.All() {
				fmt.Fprint(&text, entry.ID, entry.Ordinal, entry.Size(), err, ";")
			}
		case Delivery:
			fmt.Fprint(&text, v.ClaimableAt, show(v.Again, v.New))
		case Redeliveries:
			for again, err := range v.All() {
				fmt.Fprint(&text, again.ID, again.Ordinal, again.Size(), again.Idle, again.Deliveries, err, ";")
			}
		case []Value:
			for _, value := range v {
				fmt.Fprint(&text, value.Slot, len(value.Bytes), ";")
			}
		case AutoClaimed:
			fmt.Fprint(&text, v.Dropped, v.Next, show(v.Claimed))
		default:
			fmt.Fprintf(&text, "%v ", v)
		}
	}
	return text.String()
}

// dump prints all that can be seen of the state.
func (r *rig) dump() string {
	var text strings.Builder
	tx := r.tx()
	names, _ := tx.Scan(0, 0)
	for _, name := range names {
		info, _ := tx.Stream(name)
		info.Blocks = 0
		fmt.Fprintln(&text, name, info, show(tx.Range(name, RangeOptions{End: MaxID()})), r.e.streams[name].stored, r.e.streams[name].arrivals.list)
		groups, _ := tx.Groups(name)
		for _, g := range groups {
			fmt.Fprintln(&text, g, r.e.streams[name].groups.get(g.Name).skipped, show(tx.Policy(name, g.Name)), show(tx.Filter(name, g.Name)), show(tx.Consumers(name, g.Name)), show(tx.Pending(name, g.Name, PendingOptions{End: MaxID()})))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.e.hidden)) {
		fmt.Fprintln(&text, name, tx.Hidden(name).Info(), show(tx.Hidden(name).Read(0, 1<<30, 1<<30)))
	}
	fmt.Fprintln(&text, r.e.states.values, r.e.states.bytes)
	return text.String()
}
