package core

import (
	"cmp"
	"slices"
	"strconv"
)

// jobState is the state of an entry in the model.
type jobState uint8

const (
	delayed jobState = iota // delayed
	queued                  // in the stream, never delivered
	out                     // with holder until at
	failed                  // due at at
	givenUp                 // pending or a dead letter, as the dead-letter stream allows
	dead
	acked
)

type job struct {
	n          int
	key        string // empty: none
	id         ID     // or its ticket
	state      jobState
	holder     string
	at         int64
	timedOut   bool // it failed by running out of time
	deliveries int64
	turn       int // among the pending jobs of its key
}

func (j *job) pending() bool { return out <= j.state && j.state <= givenUp }

// model says what the group g of the stream s must do, and knows nothing of how.
type model struct {
	*rig
	policy Policy
	jobs   []*job
	seen   map[int]int // by the group "other", which has no policy
	did    map[string]int
}

func (m *model) fail(j *job, at, wait int64) {
	if j.state, j.at = failed, at+wait; m.policy.MaxDeliveries > 0 && j.deliveries >= m.policy.MaxDeliveries {
		j.state = givenUp
	}
}

func (m *model) backoff(j *job) int64 {
	if steps := m.policy.Backoff; len(steps) > 0 {
		return steps[min(int(j.deliveries), len(steps))-1]
	}
	return 0
}

// pass lets time go by.
func (m *model) pass(ms int64) {
	m.tick(ms)
	for _, j := range m.jobs {
		if j.state == out && m.policy.AckWait > 0 && j.at <= m.now {
			m.fail(j, j.at, m.backoff(j))
			j.timedOut = true
			m.did["time out"]++
		}
	}
	m.observe()
	for _, j := range m.jobs {
		if j.state == delayed && j.at <= m.now {
			m.t.Fatalf("job %d is late", j.n)
		}
	}
}

func (m *model) jobOf(entry Entry) *job {
	value, _ := entry.Field("n")
	n, err := strconv.Atoi(string(value))
	m.must(err)
	return m.jobs[n]
}

func (m *model) entries(stream string) (all []Entry) {
	entries, _ := m.tx().Range(stream, RangeOptions{End: MaxID()})
	for entry, err := range entries.All() {
		m.must(err)
		all = append(all, entry)
	}
	return all
}

// places returns how often each job is pending or a dead letter.
func (m *model) places() (isPending map[ID]bool, letters map[*job]int) {
	isPending, letters = map[ID]bool{}, map[*job]int{}
	list, err := m.tx().Pending("s", "g", PendingOptions{End: MaxID()})
	m.must(err)
	for _, p := range list {
		isPending[p.ID] = true
	}
	for _, letter := range m.entries("dead") {
		original, origin, ok := letter.DeadLetter()
		j := m.jobOf(original)
		if letters[j]++; !ok || origin.ID != j.id || origin.Stream != "s" || origin.Group != "g" || origin.Deliveries != j.deliveries {
			m.t.Fatalf("job %+v has the origin %+v", j, origin)
		}
	}
	return isPending, letters
}

// checkNothingLost checks an invariant that holds after every step, and so after any crash.
func (m *model) checkNothingLost() {
	isPending, letters := m.places()
	for _, j := range m.jobs {
		if n := letters[j] + one(isPending[j.id]); j.pending() && n != 1 {
			m.t.Fatalf("job %+v is in %d places", j, n)
		}
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// observe records what the engine has done by itself, and compares the rest of its state with
// the model.
func (m *model) observe() {
	d, err := m.tx().Read("s", "other", "x", ReadOptions{NoAck: true})
	m.must(err)
	for entry, err := range d.New.All() {
		m.must(err)
		j := m.jobOf(entry)
		if m.seen[j.n]++; j.state == delayed && j.at <= m.now {
			j.state, j.id = queued, entry.ID
		} else if j.state != queued || m.seen[j.n] > 1 {
			m.t.Fatalf("job %+v was appended early or again", j)
		}
	}
	isPending, letters := m.places()
	for _, j := range m.jobs {
		if j.state == givenUp && letters[j] > 0 {
			j.state = dead
		}
		if j.state != delayed && (isPending[j.id] != j.pending() || letters[j] != one(j.state == dead)) {
			m.t.Fatalf("job %+v: pending %v, dead letters %d", j, isPending[j.id], letters[j])
		}
	}
}

// blocked reports whether another job of the same key must be settled first.
func (m *model) blocked(j *job) bool {
	if m.policy.OrderBy == "" || j.key == "" {
		return false
	}
	return slices.ContainsFunc(m.jobs, func(other *job) bool {
		return other != j && other.key == j.key &&
			(other.pending() && (!j.pending() || other.turn < j.turn) || j.state == queued && other.state == queued && other.id.Less(j.id))
	})
}

// expectations returns the due jobs that a consumer may get, how many of them it must get, and
// the new jobs in order.
func (m *model) expectations(consumer string) (due []*job, must int, fresh []*job) {
	room := orAll(m.policy.MaxPending)
	for _, j := range m.jobs {
		room -= int64(one(j.pending()))
		if j.state == failed && j.at <= m.now && !m.blocked(j) {
			due, must = append(due, j), must+one(!j.timedOut || j.holder != consumer)
		} else if j.state == queued && !m.blocked(j) {
			fresh = append(fresh, j)
		}
	}
	slices.SortFunc(fresh, func(a, b *job) int { return a.id.Compare(b.id) })
	return due, must, fresh[:max(min(int64(len(fresh)), room), 0)]
}

func (m *model) read(consumer string, count int) (got []*job) {
	m.promote()
	due, must, fresh := m.expectations(consumer)
	d, err := m.tx().Read("s", "g", consumer, ReadOptions{Count: int64(count)})
	m.must(err)
	for again, err := range d.Again.All() {
		m.must(err)
		j := m.jobOf(again.Entry)
		if got = append(got, j); !slices.Contains(due, j) || again.ID != j.id || again.Deliveries != j.deliveries || again.Len() != 2+one(j.key != "") {
			m.t.Fatalf("at %d, %s got job %+v as %+v", m.now, consumer, j, again)
		}
	}
	if len(got) < min(must, count) {
		m.t.Fatalf("%s got %d of %d due jobs", consumer, len(got), must)
	}
	want := slices.Concat(got, fresh[:min(len(fresh), count-len(got))])
	for entry, err := range d.New.All() {
		m.must(err)
		got = append(got, m.jobOf(entry))
	}
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s got %v, want %v", consumer, numbers(got), numbers(want))
	}
	for _, j := range got {
		if j.state == queued {
			j.turn = 0
		}
		j.state, j.holder, j.at, j.timedOut, j.deliveries = out, consumer, m.now+m.policy.AckWait, false, j.deliveries+1
	}
	keys := map[string]bool{}
	for _, j := range m.jobs {
		if j.state == out && j.key != "" && m.policy.OrderBy != "" {
			if keys[j.key] {
				m.t.Fatalf("key %s has two entries out", j.key)
			}
			keys[j.key] = true
		}
	}
	return got
}

func numbers(jobs []*job) (list []int) {
	for _, j := range jobs {
		list = append(list, j.n)
	}
	return list
}

// promote finds each key whose first pending job has been settled, and puts the lowest
// remaining ID at its front.
func (m *model) promote() {
	first := map[string]*job{}
	for _, j := range m.jobs {
		if f := first[j.key]; j.pending() && (f == nil || cmp.Or(cmp.Compare(j.turn, f.turn), j.id.Compare(f.id)) < 0) {
			first[j.key] = j
		}
	}
	for _, j := range first {
		j.turn = 0
	}
}
