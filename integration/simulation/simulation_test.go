// Package simulation runs whole clusters in one process, on a simulated network, disk and clock.
// Clients talk RESP to every node while faults happen, and package checker judges the replies.
//
// A seed decides the size of the cluster, its settings and the schedule of faults. It does not
// decide how goroutines interleave or when Raft's elections time out, so a rare failure may need
// several runs of its seed:
//
//	go test ./integration/simulation -run TestSeeds -sim.seed 17 -count 20
package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	firstSeed = flag.Uint64("sim.seed", 0, "run this seed alone, or with -sim.seeds start from it")
	seedCount = flag.Int("sim.seeds", 0, "how many seeds to run")
	showLogs  = flag.Bool("sim.logs", false, "print what the nodes have logged, as well as the faults")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	// A panic then shows each goroutine's label, which is its seed. TLS handshakes between nodes take a third of the
	// time, and are cheaper without the post-quantum key exchange.
	err := os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1,tlsmlkem=0")
	// The simulated disks keep their files in real directories, which are much quicker in memory.
	if _, missing := os.Stat("/dev/shm"); missing == nil && os.Getenv("TMPDIR") == "" {
		err = errors.Join(err, os.Setenv("TMPDIR", "/dev/shm"))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// seeds returns the first seed to run, and how many.
func seeds() (first uint64, count int) {
	first = max(*firstSeed, 1)
	switch {
	case *seedCount > 0:
		return first, *seedCount
	case *firstSeed > 0:
		return first, 1
	case testing.Short():
		return first, 2
	}
	return first, 6
}

func TestSeeds(t *testing.T) {
	first, count := seeds()
	var mu sync.Mutex
	total := tally{}
	for i := range count {
		seed := first + uint64(i)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			record, err := simulate(t, newPlan(seed))
			if err != nil {
				t.Fatalf("seed %d: %v\n%s\nRun it again with -sim.seed %[1]d -sim.logs -count 20", seed, err, record)
			}
			if *showLogs {
				t.Log(record)
			}
			mu.Lock()
			defer mu.Unlock()
			for event, n := range record.counts {
				total[event] += n
			}
		})
	}
	t.Cleanup(func() {
		t.Logf("%d seeds: %v", count, total)
		// Each seed checks the events that it is sure to have. The rest take more seeds.
		const enoughSeeds = 100
		for _, event := range rareEvents {
			if count >= enoughSeeds && total[event] == 0 && !t.Failed() {
				t.Errorf("there were no %s", event)
			}
		}
	})
}

// simulate carries out a plan, and returns the first thing that went wrong.
func simulate(t *testing.T, p plan) (record *journal, err error) {
	// This timer is outside the bubble, and so runs on the real clock.
	const frozenAfter = 2 * time.Minute
	watchdog := time.AfterFunc(frozenAfter, func() {
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		panic(fmt.Sprintf("seed %d has not ended after %v. If a goroutine above waits for a sync.Mutex, "+
			"that has stopped the fake clock: see package iolock", p.seed, frozenAfter))
	})
	defer watchdog.Stop()
	pprof.Do(context.Background(), pprof.Labels("seed", strconv.FormatUint(p.seed, 10)), func(context.Context) {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, p)
			c.run()
			c.shutDown()
			record, err = c.journal, c.journal.failure()
		})
	})
	return record, err
}
