package integration

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

var idleTime = flag.Duration("idle.time", 20*time.Second, "how long BenchmarkWaitingEntries watches an idle broker")

// BenchmarkWaitingEntries leaves a thousand or a million entries waiting in each of
// the ways that they can. It reports what Weir uses while idle, and the time that
// it spends on a read of one more entry in the same group.
func BenchmarkWaitingEntries(b *testing.B) {
	add := func(b *testing.B, c *resptest.Conn, n int, key func(int) int) {
		pipeline(b, c, n, func(i int) string { return fmt.Sprintf("XADD s * k %d data %s", key(i), xaddPayload) })
	}
	own := func(i int) int { return i }
	pend := func(b *testing.B, c *resptest.Conn, n int) (ids []string) {
		add(b, c, n, own)
		for len(ids) < n {
			for _, entry := range c.Do("XREADGROUP", "GROUP", "g", "slow", "COUNT", "1000", "STREAMS", "s", ">").Items[0].Items[1].Items {
				ids = append(ids, entry.Items[0].Text)
			}
		}
		return ids
	}
	for _, kind := range []struct {
		name, policy string
		fill         func(b *testing.B, c *resptest.Conn, n int)
	}{
		{"pending", "", func(b *testing.B, c *resptest.Conn, n int) { pend(b, c, n) }},
		{"pending-ordered", ", order_by: k", func(b *testing.B, c *resptest.Conn, n int) { pend(b, c, n) }},
		{"backoff", "", func(b *testing.B, c *resptest.Conn, n int) {
			ids := pend(b, c, n)
			pipeline(b, c, n, func(i int) string { return "WEIR.NACK s g slow " + ids[i] })
		}},
		{"held", ", order_by: k", func(b *testing.B, c *resptest.Conn, n int) {
			add(b, c, n, func(int) int { return 0 })
			c.Do("XREADGROUP", "GROUP", "g", "slow", "STREAMS", "s", ">")
		}},
		{"delayed", "", func(b *testing.B, c *resptest.Conn, n int) {
			pipeline(b, c, n, func(i int) string {
				return fmt.Sprintf("WEIR.DELAY s %d data %s", 3_600_000+i*7919%3_600_000, xaddPayload)
			})
		}},
	} {
		for _, n := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprint(kind.name, "/", n), func(b *testing.B) {
				for b.Loop() {
					// Syncs are no part of either figure, and would only make the reads take long.
					w := startWeir(b, respOnly+"sync: 1s\nstreams: {s: {groups: {g: {ack_wait: 1h, backoff: 1h, max_deliveries: 5, dead_letter: dead, consumer_expiry: 2h"+kind.policy+"}}}}")
					c := w.dial()
					kind.fill(b, c, n)
					readOneByOne(b, c, 100) // passes whatever is held
					b.ReportMetric(readOneByOne(b, c, 20_000), "read-µs")
					b.ReportMetric(w.idleShare(), "idle-%cpu")
					b.ReportMetric(w.peakMemory(), "peak-MiB")
					b.ReportMetric(0, "ns/op")
					w.Kill()
				}
			})
		}
	}
}

// readOneByOne returns the microseconds that Weir spends on a read of one new entry.
func readOneByOne(b *testing.B, c *resptest.Conn, n int) float64 {
	c.Expect("CONFIG RESETSTAT", "+OK")
	for range n {
		id := c.Do("XADD", "s", "*", "k", "fresh").Text
		expectEqual(b, "the entry read", c.Do("XREADGROUP", "GROUP", "g", "quick", "COUNT", "10", "STREAMS", "s", ">").Items[0].Items[1].Items[0].Items[0].Text, id)
		c.Expect("XACK s g "+id, ":1")
	}
	_, stats, _ := strings.Cut(c.Do("INFO", "commandstats").Text, "cmdstat_xreadgroup:")
	var calls, microseconds float64
	_, err := fmt.Sscanf(stats, "calls=%f,usec=%f", &calls, &microseconds)
	must(b, err)
	return microseconds / calls
}

// idleShare returns the percentage of a core that the process uses in the next while.
func (w *weir) idleShare() float64 {
	used := func() (ticks float64) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", w.Pid()))
		if err != nil {
			w.t.Skip("CPU time is read from Linux's /proc")
		}
		for _, field := range strings.Fields(string(stat))[13:15] { // user and system, in hundredths of a second
			n, err := strconv.ParseFloat(field, 64)
			must(w.t, err)
			ticks += n
		}
		return ticks
	}
	before := used()
	<-time.After(*idleTime)
	return (used() - before) / idleTime.Seconds()
}
