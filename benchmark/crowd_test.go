//go:build linux

package benchmark

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// atSizes runs a crowd benchmark once for each size, and stops its servers in between.
func atSizes(b *testing.B, sizes []int, run func(b *testing.B, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			run(b, size)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// cpuDuring returns the CPU time that the server's threads spend during work. It is exact, where cpu counts in ticks.
func (s *server) cpuDuring(t testing.TB, work func()) time.Duration {
	spent := func() (total time.Duration) {
		for _, p := range s.processes {
			threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Pid()))
			must(t, err)
			for _, thread := range threads {
				if stat, err := os.ReadFile(thread); err == nil { // a thread may have ended
					total += time.Duration(number(t, strings.Fields(string(stat))[0]))
				}
			}
		}
		return total
	}
	before := spent()
	work()
	return spent() - before
}

// reportLongestWait has a bystander append to a stream of its own during work, one entry at a time, and reports
// the longest that it waited for a reply.
func (s *server) reportLongestWait(b *testing.B, work func()) {
	conn, request := dialRESP(b, s), resptest.Encode(nil, "XADD", "bystander", "*", "n", "1")
	stop, longest := make(chan struct{}), make(chan time.Duration, 1)
	go func() {
		pace := time.NewTicker(2 * time.Millisecond)
		defer pace.Stop()
		for wait := time.Duration(0); ; {
			began := time.Now()
			conn.send(request)
			conn.bulk()
			wait = max(wait, time.Since(began))
			select {
			case <-pace.C:
			case <-stop:
				longest <- wait
				return
			}
		}
	}()
	work()
	close(stop)
	b.ReportMetric(float64(<-longest)/1e6, "wait-ms")
	must(b, conn.err)
}

// peak returns the most memory that the servers have had resident, in bytes.
func (s *server) peak(t testing.TB) (bytes int64) {
	for _, p := range s.processes {
		_, peak, _ := strings.Cut(proc(t, p.Pid(), "status"), "VmHWM:")
		bytes += int64(number(t, strings.Fields(peak)[0])) << 10
	}
	return bytes
}
