//go:build linux

package benchmark

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/rawclient"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

const crowdPayload = 7 << 20

// BenchmarkCrowdStalledSubscribers publishes 7 MiB to subscribers that do not read, as one message and as many.
func BenchmarkCrowdStalledSubscribers(b *testing.B) {
	for _, shape := range []struct {
		name string
		size int
	}{{"one", crowdPayload}, {"small", 1 << 10}} {
		b.Run(shape.name, func(b *testing.B) {
			forStalledClients(b, func(b *testing.B, p rawclient.Protocol, s *server, n int) {
				publishToStalled(b, p, s.addrs[p.Adapter], s.addrs["resp"], n, shape.size)
			})
		})
	}
}

// BenchmarkCrowdStalledOnFollower has the subscribers connect to a follower. Its figure is that of all three nodes.
func BenchmarkCrowdStalledOnFollower(b *testing.B) {
	atSizes(b, []int{50, 500}, func(b *testing.B, n int) {
		c := clustertest.Start(b, clustertest.Options{Binary: weirBinary(b), Adapters: []string{"resp"}, Direct: true})
		s, leader, follower := new(server), c.Leader(), ""
		for _, node := range c.Nodes {
			if s.processes = append(s.processes, node.Process); node != leader {
				follower = node.Addr("resp")
			}
		}
		publishToStalled(b, rawclient.Protocols[0], follower, leader.Addr("resp"), n, crowdPayload)
		b.ReportMetric(float64(s.peak(b))/(1<<20), "peak-MiB")
	})
}

// publishToStalled connects n subscribers to addr, and publishes messages of size bytes over RESP.
func publishToStalled(b *testing.B, p rawclient.Protocol, addr, respAddr string, n, size int) {
	subscribers := make([]net.Conn, n)
	for i := range subscribers {
		subscribers[i] = p.Subscribe(b, addr)
	}
	publisher, count := resptest.Dial(b, respAddr), crowdPayload/size
	command := resptest.Encode(nil, append(slices.Clone(p.Command), strings.Repeat("~", size))...)
	publisher.SendRaw(strings.Repeat(string(command), count))
	for range count {
		publisher.Receive()
	}
	for _, conn := range subscribers {
		_, _ = conn.Read(make([]byte, 1)) // its output has begun, or it has been dropped
	}
}

// BenchmarkCrowdHalfSentRequests has clients send most of a request of 7 MiB and stop. They give up after 3 s.
func BenchmarkCrowdHalfSentRequests(b *testing.B) {
	forStalledClients(b, func(b *testing.B, p rawclient.Protocol, s *server, n int) {
		request, conns := p.Publish(bytes.Repeat([]byte("~"), crowdPayload)), make([]net.Conn, n)
		for i := range conns {
			conns[i] = p.Connect(b, s.addrs[p.Adapter])
		}
		end := time.Now().Add(3 * time.Second)
		inParallel(b, n, func(i int) error {
			err := conns[i].SetDeadline(end)
			_, _ = conns[i].Write(request[:len(request)-10]) // the server may stop reading
			_, _ = io.Copy(io.Discard, conns[i])
			return err
		})
	})
}

// forStalledClients reports the server's peak memory and its drops, for each protocol and size.
func forStalledClients(b *testing.B, run func(b *testing.B, p rawclient.Protocol, s *server, clients int)) {
	for _, p := range rawclient.Protocols {
		b.Run(p.Adapter, func(b *testing.B) {
			atSizes(b, []int{50, 500}, func(b *testing.B, clients int) {
				s := weirWithAdmin(b)
				run(b, p, s, clients)
				b.ReportMetric(float64(s.peak(b))/(1<<20), "peak-MiB")
				b.ReportMetric(float64(strings.Count(s.processes[0].Output(), "dropped a client")), "dropped")
			})
		})
	}
}
