//go:build linux

package benchmark

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// BenchmarkFailover kills the leader of three nodes that hold a million entries, and
// times the first append that another node acknowledges.
func BenchmarkFailover(b *testing.B) {
	for b.Loop() {
		c := clustertest.Start(b, clustertest.Options{Binary: weirBinary(b), Direct: true})
		pipelined.run(b, &server{addrs: map[string]string{"resp": c.Leader().Addr("resp")}}, int(1_000_000**scale))
		var gaps []float64
		for range 2 * *pairs {
			leader := c.Leader()
			other, length := c.Others(leader)[0], number(b, leader.Dial().Do("XLEN", "s").Text)
			began := time.Now()
			leader.Kill()
			testserver.Eventually(b, "an append", func() bool { return appends(other.Addr("resp")) })
			gaps = append(gaps, time.Since(began).Seconds())
			expectCount(b, "entries after the failover", int(number(b, other.Dial().Do("XLEN", "s").Text)), int(length)+1)
			c.StartAll()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median(gaps), "median-s")
		b.ReportMetric(slices.Max(gaps), "longest-s")
	}
}

func appends(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = conn.Write(resptest.Encode(nil, "XADD", "s", "*", "data", "x")) // the read fails too
	var kind [1]byte
	_, err = conn.Read(kind[:])
	return err == nil && kind[0] == '$'
}
