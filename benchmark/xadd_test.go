//go:build linux

package benchmark

import (
	"encoding/csv"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// xadd is a load from redis-benchmark. Its latency is that of a pipeline's first reply.
type xadd struct{ clients, pipeline, size, streams int }

func (x xadd) run(t testing.TB, s *server, entries int) result {
	entries = (entries + x.pipeline - 1) / x.pipeline * x.pipeline // it sends only whole pipelines
	host, port, _ := net.SplitHostPort(s.addrs["resp"])
	args, stream := []string{"-h", host, "-p", port, "--csv",
		"-c", strconv.Itoa(x.clients), "-P", strconv.Itoa(x.pipeline), "-n", strconv.Itoa(entries)}, "s"
	if x.streams > 0 {
		args, stream = append(args, "-r", strconv.Itoa(x.streams)), "s:__rand_int__"
	}
	payload := strings.Repeat("x", x.size)
	r := s.timed(t, entries, func() result {
		output := succeed(t, "redis-benchmark", append(args, "XADD", stream, "*", "data", payload)...)
		rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("redis-benchmark printed something besides its result:\n%s", output)
		}
		column := func(name string) float64 { return number(t, rows[1][slices.Index(rows[0], name)]) }
		return result{rate: column("rps"),
			p50: time.Duration(column("p50_latency_ms") * 1e6), p99: time.Duration(column("p99_latency_ms") * 1e6)}
	})
	c, stored := resptest.Dial(t, s.addrs["resp"]), 0
	for _, key := range c.Do("KEYS", "*").Items {
		stored += int(number(t, c.Do("XLEN", key.Text).Text))
		if last := c.Do("XREVRANGE", key.Text, "+", "-", "COUNT", "1").Items[0]; last.Items[1].Items[1].Text != payload {
			t.Fatalf("the last entry of %s is %s", key.Text, last)
		}
	}
	expectCount(t, "entries stored", stored, entries)
	return r
}

// succeed runs a program and returns all that it printed.
func succeed(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(testserver.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}
