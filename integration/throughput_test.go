package integration

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const xaddPipeline = 32

func TestRedisBenchmark(t *testing.T) {
	w := startWeir(t, respOnly)
	xaddRate(t, w.addr("resp"), 5000)
	last := w.dial().Do("XREVRANGE", "s", "+", "-", "COUNT", "1").Items[0]
	expectEqual(t, "the last entry's fields", variedValue.ReplaceAllString(last.Items[1].String(), "VALUE"), `["data" "VALUE"]`)
}

var (
	xaddPayload = strings.Repeat("x", 100)
	// redis-benchmark turns variedPayload into a variedValue of 100 bytes, which compression does not shrink to nothing.
	variedPayload = strings.Repeat("__rand_int__", 8) + "xxxx"
	variedValue   = regexp.MustCompile(`\d{96}xxxx`)
)

// xaddRate has redis-benchmark add entries to an empty server, checks that they
// are there and that it had nothing to warn of, and returns entries per second.
func xaddRate(t testing.TB, addr string, requests int) float64 {
	t.Helper()
	requests = (requests + xaddPipeline - 1) / xaddPipeline * xaddPipeline // it sends only whole pipelines
	output := program{}.succeed(t, testserver.Program(t, "redis-benchmark"), redisFlags(addr, "--csv",
		"-c", "50", "-P", strconv.Itoa(xaddPipeline), "-n", strconv.Itoa(requests), "-r", "2000000000", "XADD", "s", "*", "data", variedPayload)...)
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	if err != nil || len(rows) != 2 || slices.Index(rows[0], "rps") != 1 {
		t.Fatalf("redis-benchmark printed something besides its result:\n%s", output)
	}
	resptest.Dial(t, addr).Expect("XLEN s", ":"+strconv.Itoa(requests))
	rate, err := strconv.ParseFloat(rows[1][1], 64)
	must(t, err)
	return rate
}
