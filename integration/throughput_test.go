package integration

import (
	"encoding/csv"
	"flag"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/peer"
	"github.com/weirmq/weir/internal/resptest"
)

var (
	xaddRequests = flag.Int("xadd.n", 1_000_000, "how many entries each run of BenchmarkXAdd adds")
	xaddPairs    = flag.Int("xadd.pairs", 5, "how many times BenchmarkXAdd runs each server")
)

const xaddPipeline = 32

// BenchmarkXAdd compares Weir with Redis when both sync before they reply. Each
// run has a new server, and the two take turns at going first.
func BenchmarkXAdd(b *testing.B) {
	var weirRates, redisRates, ratios []float64
	for b.Loop() {
		for pair := range *xaddPairs {
			var weir, redis float64
			if pair%2 == 0 {
				weir, redis = weirXAddRate(b), redisXAddRate(b)
			} else {
				redis, weir = redisXAddRate(b), weirXAddRate(b)
			}
			b.Logf("weir %.0f/s, redis %.0f/s, ratio %.2f", weir, redis, weir/redis)
			weirRates, redisRates, ratios = append(weirRates, weir), append(redisRates, redis), append(ratios, weir/redis)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(weirRates), "weir-xadd/s")
	b.ReportMetric(median(redisRates), "redis-xadd/s")
	b.ReportMetric(median(ratios), "weir/redis")
}

func TestRedisBenchmark(t *testing.T) {
	w := startWeir(t, respOnly)
	xaddRate(t, w.addr("resp"), 5000)
	last := w.dial().Do("XREVRANGE", "s", "+", "-", "COUNT", "1").Items[0]
	expectEqual(t, "the last entry's fields", last.Items[1].String(), `["data" "`+xaddPayload+`"]`)
}

func weirXAddRate(b *testing.B) float64 {
	w := startWeir(b, respOnly)
	defer stopCleanly(b, w)
	return xaddRate(b, w.addr("resp"), *xaddRequests)
}

func redisXAddRate(b *testing.B) float64 {
	addr := peer.Redis(b, "--appendonly", "yes", "--appendfsync", "always")
	rate := xaddRate(b, addr, *xaddRequests)
	// Left running, it could be rewriting its log during the next run.
	conn := resptest.Dial(b, addr)
	conn.Send("SHUTDOWN", "NOSAVE")
	_, err := conn.Next()
	expectEqual(b, "the reply to SHUTDOWN", err, io.EOF)
	return rate
}

var xaddPayload = strings.Repeat("x", 100)

// xaddRate has redis-benchmark add entries to an empty server, checks that they
// are there and that it had nothing to warn of, and returns entries per second.
func xaddRate(t testing.TB, addr string, requests int) float64 {
	t.Helper()
	requests = (requests + xaddPipeline - 1) / xaddPipeline * xaddPipeline // it sends only whole pipelines
	output := program{}.succeed(t, peer.Program(t, "redis-benchmark"), redisFlags(addr, "--csv",
		"-c", "50", "-P", strconv.Itoa(xaddPipeline), "-n", strconv.Itoa(requests), "XADD", "s", "*", "data", xaddPayload)...)
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	if err != nil || len(rows) != 2 || slices.Index(rows[0], "rps") != 1 {
		t.Fatalf("redis-benchmark printed something besides its result:\n%s", output)
	}
	resptest.Dial(t, addr).Expect("XLEN s", ":"+strconv.Itoa(requests))
	rate, err := strconv.ParseFloat(rows[1][1], 64)
	must(t, err)
	return rate
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
