//go:build linux

package benchmark

import (
	"context"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const natsClients = 4

var (
	natsRate    = regexp.MustCompile(`aggregated stats: ([\d,]+) msgs/sec`)
	natsLatency = regexp.MustCompile(`latencies per operation.* P50 ([\d,.]+)us.* P99 ([\d,.]+)us`)
)

// natsPublish's latency is that of a batch of 500.
func natsPublish(t testing.TB, s *server, entries int) result {
	entries -= entries % natsClients
	stream := makeStream(t, s)
	r := natsBench(t, s, entries, "pub", "async", "bench")
	info, err := stream.Info(t.Context())
	must(t, err)
	expectCount(t, "messages stored", int(info.State.Msgs), entries)
	return r
}

func natsConsume(t testing.TB, s *server, entries int) result {
	entries -= entries % natsClients
	natsPublish(t, s, entries)
	r := natsBench(t, s, entries, "consume")
	consumer, err := connectJetStream(t, s).Consumer(t.Context(), "benchstream", "nats-bench")
	must(t, err)
	testserver.Eventually(t, "every message to be acknowledged", func() bool {
		info, err := consumer.Info(t.Context())
		must(t, err)
		return info.NumPending == 0 && info.NumAckPending == 0 && info.AckFloor.Stream == uint64(entries)
	})
	return r
}

func connectJetStream(t testing.TB, s *server) jetstream.JetStream {
	conn, err := nats.Connect(s.addrs["nats"], nats.NoReconnect())
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(t, err)
	return js
}

// makeStream gives it a replica on each node, and points s at its leader.
func makeStream(t testing.TB, s *server) (stream jetstream.Stream) {
	js, config := connectJetStream(t, s), jetstream.StreamConfig{Name: "benchstream", Subjects: []string{"bench"}}
	if _, named := s.addrs["n0"]; named {
		config.Replicas = len(s.processes)
	}
	testserver.Eventually(t, "the stream to be made", func() bool { // a new cluster refuses until it has heard from its nodes
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		var err error
		stream, err = js.CreateStream(ctx, config)
		return err == nil
	})
	if config.Replicas > 1 {
		s.addrs["nats"] = s.addrs[stream.CachedInfo().Cluster.Leader]
	}
	return stream
}

func natsBench(t testing.TB, s *server, entries int, words ...string) result {
	return s.timed(t, entries, func() result {
		output := succeed(t, "", "nats", append(append([]string{"bench", "js"}, words...),
			"--no-context", "--server", s.addrs["nats"], "--no-progress", "--timeout", "1m",
			"--clients", strconv.Itoa(natsClients), "--size", strconv.Itoa(usualSize), "--msgs", strconv.Itoa(entries))...)
		rate := natsRate.FindStringSubmatch(output)
		if rate == nil {
			t.Fatalf("nats bench printed no rate:\n%s", output)
		}
		r := result{rate: number(t, rate[1])}
		if latency := natsLatency.FindStringSubmatch(output); latency != nil {
			r.p50, r.p99 = time.Duration(number(t, latency[1])*1e3), time.Duration(number(t, latency[2])*1e3)
		}
		return r
	})
}
