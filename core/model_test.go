package core

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

var modelSeeds = flag.Uint64("model.seeds", 120, "how many seeds the model of policies runs")

// fate is where the model has an entry.
type fate uint8

const (
	unborn  fate = iota // delayed
	queued              // in the stream, never delivered
	out                 // with holder until at
	failed              // due at at
	givenUp             // pending or a dead letter, as the dead-letter stream allows
	dead
	acked
)

type job struct {
	n          int
	key        string // empty: none
	id         ID     // or its ticket
	fate       fate
	holder     string
	at         int64
	lapsed     bool // it failed by running out of time
	deliveries int64
	turn       int // among the pending jobs of its key
}

func (j *job) pending() bool { return out <= j.fate && j.fate <= givenUp }

// model says what the group g of the stream s must do, and knows nothing of how.
type model struct {
	*rig
	policy Policy
	jobs   []*job
	seen   map[int]int // by the group "other", which has no policy
	did    map[string]int
}

func (m *model) fail(j *job, at, wait int64) {
	if j.fate, j.at = failed, at+wait; m.policy.MaxDeliveries > 0 && j.deliveries >= m.policy.MaxDeliveries {
		j.fate = givenUp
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
		if j.fate == out && m.policy.AckWait > 0 && j.at <= m.now {
			m.fail(j, j.at, m.backoff(j))
			j.lapsed = true
			m.did["lapse"]++
		}
	}
	m.observe()
	for _, j := range m.jobs {
		if j.fate == unborn && j.at <= m.now {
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

// whole holds after every step, and so after any crash.
func (m *model) whole() {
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

// observe takes note of what the engine has done by itself, and compares all the rest.
func (m *model) observe() {
	d, err := m.tx().Read("s", "other", "x", ReadOptions{NoAck: true})
	m.must(err)
	for entry, err := range d.New.All() {
		m.must(err)
		j := m.jobOf(entry)
		if m.seen[j.n]++; j.fate == unborn && j.at <= m.now {
			j.fate, j.id = queued, entry.ID
		} else if j.fate != queued || m.seen[j.n] > 1 {
			m.t.Fatalf("job %+v was appended early or again", j)
		}
	}
	isPending, letters := m.places()
	for _, j := range m.jobs {
		if j.fate == givenUp && letters[j] > 0 {
			j.fate = dead
		}
		if j.fate != unborn && (isPending[j.id] != j.pending() || letters[j] != one(j.fate == dead)) {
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
			(other.pending() && (!j.pending() || other.turn < j.turn) || j.fate == queued && other.fate == queued && other.id.Less(j.id))
	})
}

// expectations returns the due jobs that a consumer may get, how many it must, and the new ones in order.
func (m *model) expectations(consumer string) (due []*job, must int, fresh []*job) {
	room := orAll(m.policy.MaxPending)
	for _, j := range m.jobs {
		room -= int64(one(j.pending()))
		if j.fate == failed && j.at <= m.now && !m.blocked(j) {
			due, must = append(due, j), must+one(!j.lapsed || j.holder != consumer)
		} else if j.fate == queued && !m.blocked(j) {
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
		if j.fate == queued {
			j.turn = 0
		}
		j.fate, j.holder, j.at, j.lapsed, j.deliveries = out, consumer, m.now+m.policy.AckWait, false, j.deliveries+1
	}
	keys := map[string]bool{}
	for _, j := range m.jobs {
		if j.fate == out && j.key != "" && m.policy.OrderBy != "" {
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

// promote gives the turn of each key that has lost its first pending job to the lowest ID.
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

func (m *model) publish(random *rand.Rand) {
	j := &job{n: len(m.jobs), key: []string{"", "a", "a", "b", "c", "d"}[random.IntN(6)], fate: queued}
	entry := fields("n", strconv.Itoa(j.n), "pad", string(make([]byte, random.IntN(2)*5000)))
	if j.key != "" {
		entry = append(entry, fields("key", j.key)...)
	}
	var err error
	if m.jobs = append(m.jobs, j); random.IntN(4) > 0 {
		j.id, err = m.tx().Append("s", entry, AppendOptions{})
	} else {
		j.fate, j.at = unborn, m.now+1+random.Int64N(400)
		j.id, err = m.tx().Delay("s", entry, DelayOptions{At: j.at})
	}
	m.must(err)
}

// answer has somebody ack, nack, extend or term a job, whether or not they hold it.
func (m *model) answer(random *rand.Rand, j *job, consumer string) {
	holds, ids := j.fate == out && j.holder == consumer, []ID{j.id, j.id}
	var done []ID
	var err error
	switch delay := random.Int64N(200); random.IntN(8) {
	case 0, 1:
		if done, err = m.tx().Nack("s", "g", consumer, ids, NackOptions{}); holds {
			m.fail(j, m.now, m.backoff(j))
		}
	case 2:
		if done, err = m.tx().Nack("s", "g", consumer, ids, NackOptions{Delay: &delay}); holds {
			m.fail(j, m.now, delay)
		}
	case 3:
		if done, err = m.tx().Extend("s", "g", consumer, ids); holds {
			j.at = m.now + m.policy.AckWait
		}
	case 4:
		if done, err = m.tx().Term("s", "g", consumer, ids, "no good"); holds {
			j.fate = givenUp
		}
	default:
		m.ack(j)
		return
	}
	m.must(err)
	expect(m.t, len(done), one(holds))
	m.did[fmt.Sprint("held ", holds)]++
}

func (m *model) ack(j *job) {
	n, err := m.tx().Ack("s", "g", []ID{j.id})
	m.must(err)
	if expect(m.t, n, one(j.pending())); j.pending() {
		j.fate = acked
	}
}

// rejoin ends the connection of the push member p, and makes another.
func (m *model) rejoin(leave func(), clean bool) {
	leave()
	for _, j := range m.jobs {
		if j.fate == out && j.holder == "p" && clean {
			j.fate, j.at, j.deliveries = failed, m.now, j.deliveries-1
		} else if j.fate == out && j.holder == "p" {
			m.fail(j, m.now, 0)
		}
	}
	m.must(m.tx().Join("s", "g", "p", JoinOptions{}))
}

func (m *model) redrive(count int64) {
	letters := m.entries("dead")
	letters = letters[:min(int64(len(letters)), count)]
	result, _ := m.tx().Redrive("dead", RedriveOptions{End: MaxID(), Count: count})
	expect(m.t, result.Count, len(letters))
	for _, letter := range letters {
		m.promote()
		j := m.jobOf(letter)
		j.fate, j.at, j.lapsed, j.deliveries, j.turn = failed, m.now, false, 0, 1
		m.did["redrive"]++
	}
}

func (m *model) step(random *rand.Rand) {
	consumer := []string{"a", "b", "p"}[random.IntN(3)]
	switch roll := random.IntN(100); {
	case roll < 22:
		m.publish(random)
	case roll < 45:
		m.read(consumer, 1+random.IntN(5))
	case roll < 80:
		candidates := slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return j.fate == unborn || !j.pending() && random.IntN(30) > 0 })
		if len(candidates) > 0 {
			j := candidates[random.IntN(len(candidates))]
			m.answer(random, j, []string{j.holder, j.holder, consumer}[random.IntN(3)])
		}
	case roll < 83:
		blame := Blame(random.IntN(2))
		m.rejoin(func() { m.tx().Leave("s", "g", "p", blame) }, blame == Unattempted)
	case roll < 87:
		m.rejoin(func() { m.restart(); m.e.LeaveAll(m.tx()) }, true)
	case roll < 92:
		m.seal()
		m.evict(someFiles(random, m.rig)...)
	case roll < 96:
		m.redrive(1 + random.Int64N(3))
	default:
		_, err := m.tx().Trim("s", TrimOptions{By: ByMaxLen, Refs: OnlyAcked})
		m.must(err)
	}
	m.observe()
	m.promote()
}

// TestEveryEntryEndsAcknowledgedOrDead compares a group under a policy with the
// model, across restarts and checkpoints, and then works off all that is left.
func TestEveryEntryEndsAcknowledgedOrDead(t *testing.T) {
	did := map[string]int{}
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			m := &model{rig: newRig(t), seen: map[int]int{}, did: did, policy: Policy{
				AckWait: random.Int64N(3) * 150, Backoff: [][]int64{nil, {0, 100}, {30, 60, 200}}[random.IntN(3)], MaxDeliveries: random.Int64N(4),
				DeadLetter: "dead", OrderBy: []string{"", "key", "key"}[random.IntN(3)], MaxPending: random.Int64N(2) * 5,
			}}
			m.fill(0)
			m.must(cmp.Or(m.tx().CreateGroup("s", "other", GroupOptions{}), m.tx().CreateGroup("dead", "x", GroupOptions{MakeStream: true}),
				m.tx().SetPolicy("s", "g", m.policy), m.tx().Join("s", "g", "p", JoinOptions{}), m.tx().SetRetention("s", Retention{DropAcked: seed%4 == 0})))
			if seed%3 == 0 {
				m.must(m.tx().SetRetention("dead", Retention{MaxEntries: 2, RefuseWhenFull: true}))
			}
			m.afterStep = m.whole
			for range 300 {
				m.step(random)
				m.pass(random.Int64N(40))
			}

			m.must(m.tx().SetRetention("dead", Retention{}))
			for range len(m.jobs) + 10 {
				m.pass(1000)
				m.read("a", 1000)
				for _, j := range m.jobs {
					if j.fate == out {
						m.ack(j)
					}
				}
			}
			for _, j := range m.jobs {
				if did[fmt.Sprint("fate ", j.fate)]++; j.fate != acked && j.fate != dead {
					t.Fatalf("job %+v is left over", j)
				}
			}
			did["stall"] += m.stalled
			expect(t, m.group().Lag+int64(m.group().Pending), 0)
			if a := m.e.streams["s"].aside; a != nil {
				expect(t, a.entries.Len(), 0)
			}
		})
	}
	if len(did) != 7 || slices.Min(slices.Collect(maps.Values(did))) < 50 {
		t.Fatalf("the runs were too tame: %v", did)
	}
}
