//go:build linux

// Package benchmark measures Weir beside its peers. docs/performance.md has the method.
package benchmark

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	pairs    = flag.Int("pairs", 5, "how many times each row runs each server")
	scale    = flag.Float64("scale", 1, "a factor on every row's number of entries")
	chartTo  = flag.String("chart", "", "a file to write the ratios to, as SVG")
	given    = flag.String("weir", "", "a weir binary to measure, rather than one built from this tree")
	baseline = flag.String("baseline", "", "another weir binary, such as the last release's, to measure in place of the peers")
)

func TestMain(m *testing.M) {
	m.Run()
	if len(outcomes) == 0 {
		return
	}
	fmt.Print("\n", table(outcomes))
	if *chartTo != "" {
		if err := os.WriteFile(*chartTo, []byte(chart(outcomes)), 0o644); err != nil {
			panic(err)
		}
	}
}

func weirBinary(t testing.TB) string {
	if run, ok := t.(*scope); ok && run.binary != "" {
		return run.binary
	} else if *given != "" {
		return *given
	}
	return testserver.Weir(t)
}

// outcomes has the rows that have run.
var outcomes []outcome

// BenchmarkPeers gives every run a new server. Each round runs all of a row's sides,
// in the reverse order of the round before.
func BenchmarkPeers(b *testing.B) {
	for _, r := range rows {
		if *baseline != "" {
			r.target, r.sides = 1, []side{r.sides[0], onBaseline(r.sides[0])}
		}
		b.Run(r.name, func(b *testing.B) {
			o := outcome{row: r, runs: make([][]result, len(r.sides))}
			order := make([]int, len(r.sides))
			for i := range order {
				order[i] = i
			}
			for b.Loop() {
				for range *pairs {
					for _, i := range order {
						o.runs[i] = append(o.runs[i], r.sides[i].measure(b, max(int(float64(r.entries)**scale), 1)))
					}
					slices.Reverse(order)
				}
			}
			outcomes = append(outcomes, o)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(o.ratios(1)), "ratio")
		})
	}
}

// TestEveryWorkArrives keeps the loads working, each with a few entries. They check their own results.
func TestEveryWorkArrives(t *testing.T) {
	for _, r := range rows {
		if r.trial == 0 {
			continue
		}
		for _, s := range r.sides[:2] {
			t.Run(r.name+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				if got := s.measure(t, r.trial); got.rate <= 0 || got.peak <= 0 {
					t.Fatalf("the run gave %+v", got)
				}
			})
		}
	}
}

// result is one run.
type result struct {
	rate     float64       // entries a second
	p50, p99 time.Duration // of what the load calls one operation, and 0 if it does not say
	cpu      time.Duration // the servers', for each entry
	peak     int64         // the servers' resident bytes
	// allocations is how many this process made for each entry.
	allocations float64
}

// side is a server with its load.
type side struct {
	name  string
	start func(testing.TB) *server
	work  func(t testing.TB, s *server, entries int) result
}

func onBaseline(s side) side {
	return side{"Baseline", func(t testing.TB) *server {
		t.(*scope).binary = *baseline
		return s.start(t)
	}, s.work}
}

func (s side) measure(t testing.TB, entries int) result {
	run := &scope{TB: t}
	defer run.end()
	return s.work(run, s.start(run), entries)
}

// scope ends the processes and removes the files of one run before the next begins.
type scope struct {
	testing.TB
	binary   string // in place of this tree's, if set
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp(s.TB.TempDir(), "")
	must(s, err)
	s.Cleanup(func() { must(s, os.RemoveAll(dir)) })
	return dir
}

func (s *scope) end() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectCount(t testing.TB, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %d, want %d", what, got, want)
	}
}
