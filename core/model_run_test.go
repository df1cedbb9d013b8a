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

	"github.com/weirmq/weir/internal/testkit/testserver"
)

var modelSeeds = flag.Uint64("model.seeds", 120, "how many seeds the model of policies runs")

func (m *model) publish(random *rand.Rand) {
	j := &job{n: len(m.jobs), key: []string{"", "a", "a", "b", "c", "d"}[random.IntN(6)], state: queued}
	entry := fields("n", strconv.Itoa(j.n), "pad", string(make([]byte, random.IntN(2)*5000)))
	if j.key != "" {
		entry = append(entry, fields("key", j.key)...)
	}
	var err error
	if m.jobs = append(m.jobs, j); random.IntN(4) > 0 {
		j.id, err = m.tx().Append("s", entry, AppendOptions{})
	} else {
		j.state, j.at = delayed, m.now+1+random.Int64N(400)
		j.id, err = m.tx().Delay("s", entry, DelayOptions{At: j.at})
	}
	m.must(err)
}

// answer has somebody ack, nack, extend or term a job, whether or not they hold it.
func (m *model) answer(random *rand.Rand, j *job, consumer string) {
	holds, ids := j.state == out && j.holder == consumer, []ID{j.id, j.id}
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
			j.state = givenUp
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
		j.state = acked
	}
}

// operate skips or gives up a job in whatever state it is.
func (m *model) operate(j *job, skip bool) {
	if j.state == delayed {
		return
	}
	var result Settled
	var err error
	next, unsettled := acked, j.state == queued || j.pending()
	if skip {
		result, err = m.tx().Skip("s", "g", []ID{j.id}, false)
	} else {
		next = givenUp
		result, err = m.tx().GiveUp("s", "g", []ID{j.id}, "", false)
	}
	m.must(err)
	if expect(m.t, result.Count, one(unsettled)); j.state == queued {
		j.turn = 1
		m.did["operate on a queued job"]++
	}
	if unsettled {
		j.state = next
	}
	m.tick(0) // a given-up job that stays pending gets its key
}

// rejoin ends the connection of the push member p, and makes another.
func (m *model) rejoin(leave func(), clean bool) {
	leave()
	for _, j := range m.jobs {
		if j.state == out && j.holder == "p" && clean {
			j.state, j.at, j.deliveries = failed, m.now, j.deliveries-1
		} else if j.state == out && j.holder == "p" {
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
		j.state, j.at, j.timedOut, j.deliveries, j.turn = failed, m.now, false, 0, 1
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
	case roll < 48 && len(m.jobs) > 0:
		m.operate(m.jobs[len(m.jobs)-1-random.IntN(min(len(m.jobs), 10))], random.IntN(2) == 0)
	case roll < 80:
		candidates := slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return j.state == delayed || !j.pending() && random.IntN(30) > 0 })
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
	testserver.SkipIfShort(t)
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
			m.afterStep = m.checkNothingLost
			for range 300 {
				m.step(random)
				m.pass(random.Int64N(40))
			}

			m.must(m.tx().SetRetention("dead", Retention{}))
			for range len(m.jobs) + 10 {
				m.pass(1000)
				m.read("a", 1000)
				for _, j := range m.jobs {
					if j.state == out {
						m.ack(j)
					}
				}
			}
			for _, j := range m.jobs {
				if did[fmt.Sprint("state ", j.state)]++; j.state != acked && j.state != dead {
					t.Fatalf("job %+v is left over", j)
				}
			}
			did["stall"] += m.stalled
			expect(t, m.group().Lag+int64(m.group().Pending), 0)
			if a := m.e.streams["s"].deferred; a != nil {
				expect(t, a.entries.Len(), 0)
			}
		})
	}
	if len(did) != 8 || slices.Min(slices.Collect(maps.Values(did))) < 50 {
		t.Fatalf("the runs were too tame: %v", did)
	}
}
