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

// smallEvent has usualSize bytes. redis-benchmark puts 12 random digits in place of each __rand_int__.
const smallEvent = `{"id":"__rand_int__","type":"order.created","customer":"__rand_int__","total":29.95,"channel":"ios"}`

// xadd is a load from redis-benchmark. Its latency is that of a pipeline's first reply. It sends smallEvent, or for
// any other size the same random bytes each time.
type xadd struct{ clients, pipeline, size, streams int }

func (x xadd) run(t testing.TB, s *server, entries int) result {
	entries = (entries + x.pipeline - 1) / x.pipeline * x.pipeline // it sends only whole pipelines
	host, port, _ := net.SplitHostPort(s.addrs["resp"])
	args, stream := []string{"-h", host, "-p", port, "--csv",
		"-c", strconv.Itoa(x.clients), "-P", strconv.Itoa(x.pipeline), "-n", strconv.Itoa(entries)}, "s"
	payload := smallEvent
	switch {
	case x.size != usualSize:
		payload = string(randomBytes(x.size)())
	case x.streams > 0:
		args, stream = append(args, "-r", strconv.Itoa(x.streams)), "s:__rand_int__"
	default:
		args = append(args, "-r", "1000000000")
	}
	r := s.timed(t, entries, func() result {
		output := succeed(t, payload, "redis-benchmark", append(args, "-x", "XADD", stream, "*", "data")...)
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
		if last := c.Do("XREVRANGE", key.Text, "+", "-", "COUNT", "1").Items[0]; len(last.Items[1].Items[1].Text) != x.size {
			t.Fatalf("the last entry of %s is %s", key.Text, last)
		}
	}
	expectCount(t, "entries stored", stored, entries)
	return r
}

// varied is a pipelined load in which entries differ, as they do not in redis-benchmark. It encodes 64 MiB of
// requests beforehand, and sends those round and round.
func varied(newPayloads func() payloads) work {
	const connections, pipeline = 50, 32
	return func(t testing.TB, s *server, entries int) result {
		each, next := max(entries/connections/pipeline, 1), newPayloads()
		var pipelines [][]byte
		for size := 0; size < 64<<20 && len(pipelines) < each*connections; {
			var requests []byte
			for range pipeline {
				requests = resptest.Encode(requests, "XADD", "s", "*", "data", string(next()))
			}
			pipelines, size = append(pipelines, requests), size+len(requests)
		}
		var conns [connections]*respConn
		for i := range conns {
			conns[i] = dialRESP(t, s)
		}
		entries = each * connections * pipeline
		r := s.timed(t, entries, func() result {
			return clients(t, connections, func(i int) (seen []time.Duration, _ error) {
				for round := range each {
					began := time.Now()
					conns[i].send(pipelines[(round*connections+i)%len(pipelines)])
					for range pipeline {
						conns[i].bulk()
					}
					seen = append(seen, time.Since(began))
				}
				return seen, conns[i].err
			})
		})
		expectCount(t, "entries stored", int(number(t, resptest.Dial(t, s.addrs["resp"]).Do("XLEN", "s").Text)), entries)
		return r
	}
}

// succeed runs a program and returns all that it printed.
func succeed(t testing.TB, input, program string, args ...string) string {
	t.Helper()
	command := exec.Command(testserver.Program(t, program), args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}
