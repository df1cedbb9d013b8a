package faults

import (
	"math/rand/v2"
	"testing"
)

// Each of these crashes leaves the next start a different thing to finish.
var (
	unsyncedEntry   = ending{crash: kill, site: "sync log/N in Sync>sync"}
	tornEntry       = ending{crash: powerLoss, site: "sync log/N in Sync>sync"}
	fullSegment     = ending{crash: kill, site: "sync log/N in Append>append"}
	unsyncedSegment = ending{crash: kill, site: "syncdir log in append>recordNewSegment"}
	twinBehind      = ending{crash: kill, site: "rename MANIFEST.twin in write>commit"}
	droppedSegment  = ending{crash: kill, site: "remove log/N in DropThrough>unlink"}
)

var endings = []ending{
	{}, unsyncedEntry, tornEntry, twinBehind, fullSegment, {crash: powerLoss},
	unsyncedSegment, tornEntry, droppedSegment, {crash: kill},
}

// nextLife returns the machine's nth, with settings and an ending that vary so that
// a run of lives comes to every step.
func (m *machine) nextLife(n int, before hook) *life {
	// A start with less memory than the life before makes checkpoints as it replays.
	m.memory = []int64{2 << 10, 16 << 10, 1 << 10}[n%3]
	l := &life{machine: m, requests: 120, unread: m.random.IntN(4) == 0, ending: endings[n%len(endings)], before: before}
	l.ending.after = m.random.IntN(150)
	return l
}

// mostLives is far more than any tour needs.
const mostLives = 400

// tour takes a machine from its first start through one life after another, until
// missing returns nothing. It ends the test at the first broken promise.
func tour(t *testing.T, random *rand.Rand, before hook, missing func() []string) {
	m := newMachine(t, random)
	n := 0
	for ; len(missing()) > 0; n++ {
		if n == mostLives {
			t.Fatalf("never came to %q", missing())
		}
		if err := m.nextLife(n, before).live(); err != nil {
			t.Fatalf("life %d: %v", n, err)
		}
	}
	must(t, m.probe(powerLoss))
	t.Logf("%d lives", n)
}
