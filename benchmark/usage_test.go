//go:build linux

package benchmark

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// work puts a load on a server, and fails unless every entry arrived.
type work = func(t testing.TB, s *server, entries int) result

// fewer is for a server that would take minutes over the row's entries.
func fewer(divisor int, w work) work {
	return func(t testing.TB, s *server, entries int) result { return w(t, s, entries/divisor) }
}

// timed runs load, which has been set up, and adds what the server spent. If load
// gives no rate, that is worked out from its duration.
func (s *server) timed(t testing.TB, entries int, load func() result) result {
	unix.Sync() // what earlier runs left to be written is not charged to this one
	before, allocated, began := s.cpu(t), allocations(), time.Now()
	r := load()
	if r.rate == 0 {
		r.rate = float64(entries) / time.Since(began).Seconds()
	}
	r.allocations = float64(allocations()-allocated) / float64(entries)
	r.cpu = (s.cpu(t) - before) / time.Duration(entries)
	r.peak = s.peak(t)
	return r
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// cpu returns the user and system time so far, with that of children that have ended.
func (s *server) cpu(t testing.TB) (spent time.Duration) {
	const tick = 10 * time.Millisecond
	for _, p := range s.processes {
		_, stat, _ := strings.Cut(proc(t, p.Pid(), "stat"), ") ")
		for _, field := range strings.Fields(stat)[11:15] {
			spent += time.Duration(number(t, field)) * tick
		}
	}
	return spent
}

func proc(t testing.TB, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	must(t, err)
	return string(text)
}

func number(t testing.TB, text string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	must(t, err)
	return n
}

// clients runs some at once. Each returns the latencies that it saw.
func clients(t testing.TB, n int, client func(i int) ([]time.Duration, error)) result {
	var all sync.WaitGroup
	seen := make([][]time.Duration, n)
	for i := range n {
		all.Go(func() {
			var err error
			if seen[i], err = client(i); err != nil {
				t.Errorf("client %d: %v", i, err)
			}
		})
	}
	if all.Wait(); t.Failed() {
		t.FailNow()
	}
	sorted := slices.Concat(seen...)
	slices.Sort(sorted)
	return result{p50: sorted[len(sorted)/2], p99: sorted[len(sorted)*99/100]}
}

// patience is how long a connection may last, so that a lost entry fails the run.
const patience = 5 * time.Minute
