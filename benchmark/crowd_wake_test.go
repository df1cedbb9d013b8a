//go:build linux

package benchmark

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// crowdPublishes is how many entries are published to a crowd, one at a time.
const crowdPublishes = 2000

var idleSizes = []int{100, 5000}

// reportPublishCPU appends entries to the stream jobs one at a time, and reports the server's CPU time for each.
// The subjects go round jobs.0 to jobs.N-1. It waits until received has counted them all.
func (s *server) reportPublishCPU(b *testing.B, subjects int, received *atomic.Int64) {
	conn := dialRESP(b, s)
	spent := s.cpuDuring(b, func() {
		for i := range crowdPublishes {
			conn.send(resptest.Encode(nil, "XADD", "jobs", "*", "_subject", fmt.Sprint("jobs.", i%subjects), "data", "job"))
			conn.bulk()
		}
		must(b, conn.err)
		testserver.Eventually(b, "every entry to be delivered", func() bool { return received.Load() == crowdPublishes })
	})
	b.ReportMetric(float64(spent.Microseconds())/crowdPublishes, "cpu-µs/publish")
}

// joinMQTT connects members of the group g. They do not wait for each other.
func joinMQTT(b *testing.B, s *server, n int) []*mqtttest.Conn {
	conns := make([]*mqtttest.Conn, n)
	for i := range conns {
		conns[i] = mqtttest.Dial(b, s.addrs["mqtt"], mqtttest.V5)
		conns[i].Send(mqtttest.Options{ClientID: fmt.Sprint("c", i)}.Packet(),
			&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "$share/g/jobs/#", QoS: 1}}})
	}
	for _, c := range conns {
		mqtttest.Expect[*packets.Connack](c)
		mqtttest.Expect[*packets.Suback](c)
		must(b, c.SetDeadline(time.Now().Add(patience)))
	}
	return conns
}

// BenchmarkCrowdIdleMembers publishes to a group of MQTT members, which acknowledge what they get.
func BenchmarkCrowdIdleMembers(b *testing.B) {
	atSizes(b, idleSizes, func(b *testing.B, size int) {
		s, received := weir(mqttStream)(b), new(atomic.Int64)
		for _, c := range joinMQTT(b, s, size) {
			go func() {
				member := &mqttConn{Conn: c.Conn, in: bufio.NewReaderSize(c.Conn, 512)}
				for body, err := member.next(publishAtLeastOnce); err == nil; body, err = member.next(publishAtLeastOnce) {
					id := body[2+body[1]:]
					member.out = append(member.out, puback, 2, id[0], id[1])
					received.Add(1)
				}
			}()
		}
		s.reportPublishCPU(b, 1, received)
	})
}

// BenchmarkCrowdBlockedReaders publishes to a group whose readers block again after each entry.
func BenchmarkCrowdBlockedReaders(b *testing.B) {
	atSizes(b, idleSizes, func(b *testing.B, size int) {
		s, received := weir(mqttStream)(b), new(atomic.Int64)
		for i := range size {
			conn := dial(b, s.addrs["resp"])
			reader := &respConn{Conn: conn, in: bufio.NewReaderSize(conn, 512)}
			read := resptest.Encode(nil, "XREADGROUP", "GROUP", "g", fmt.Sprint("c", i), "COUNT", "1", "BLOCK", "0", "STREAMS", "jobs", ">")
			reader.send(read)
			go func() {
				for line, err := reader.in.ReadString('\n'); err == nil; line, err = reader.in.ReadString('\n') {
					if line == "job\r\n" {
						reader.send(read)
						received.Add(1)
					}
				}
			}()
		}
		info := dialRESP(b, s)
		testserver.Eventually(b, "every reader to block", func() bool {
			info.send(resptest.Encode(nil, "INFO", "clients"))
			return strings.Contains(string(info.bulk()), fmt.Sprintf("blocked_clients:%d\r", size))
		})
		s.reportPublishCPU(b, 1, received)
	})
}

// pullJobs creates consumers of the stream jobs, and keeps that many pulls waiting on each. It counts their messages.
func pullJobs(b *testing.B, s *server, consumers, pulls int, config func(i int) string) (received *atomic.Int64) {
	conn, received := connectJetStream(b, s).Conn(), new(atomic.Int64)
	pull := func(consumer string) error {
		return conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.jobs."+consumer, "pulled."+consumer, []byte(`{"batch":1,"expires":300000000000}`))
	}
	_, err := conn.Subscribe("pulled.*", func(m *nats.Msg) {
		_, consumer, _ := strings.Cut(strings.TrimPrefix(m.Reply, "$JS.ACK."), ".")
		consumer, _, _ = strings.Cut(consumer, ".")
		if m.Ack() == nil && pull(consumer) == nil {
			received.Add(1)
		}
	})
	must(b, err)
	created := make(chan *nats.Msg, consumers)
	_, err = conn.ChanSubscribe("created", created)
	must(b, err)
	for i := range consumers {
		body := fmt.Sprintf(`{"stream_name":"jobs","config":{"name":"c%d","inactive_threshold":300000000000,%s}}`, i, config(i))
		must(b, conn.PublishRequest(fmt.Sprint("$JS.API.CONSUMER.CREATE.jobs.c", i), "created", []byte(body)))
	}
	for range consumers {
		if reply := string((<-created).Data); strings.Contains(reply, `"error"`) {
			b.Fatal(reply)
		}
	}
	for i := range consumers * pulls {
		must(b, pull(fmt.Sprint("c", i%consumers)))
	}
	must(b, conn.FlushTimeout(patience))
	return received
}

// BenchmarkCrowdFilteredConsumers publishes entries that each match one JetStream consumer. All have a pull waiting.
func BenchmarkCrowdFilteredConsumers(b *testing.B) { filteredPulls(b, jetstream.AckExplicitPolicy) }

// BenchmarkCrowdFilteredViews does the same with consumers that have no group, such as ordered ones.
func BenchmarkCrowdFilteredViews(b *testing.B) { filteredPulls(b, jetstream.AckNonePolicy) }

func filteredPulls(b *testing.B, ack jetstream.AckPolicy) {
	policy, err := ack.MarshalJSON()
	must(b, err)
	atSizes(b, idleSizes, func(b *testing.B, size int) {
		s := weir(mqttStream)(b)
		s.reportPublishCPU(b, size, pullJobs(b, s, size, 1, func(i int) string {
			return fmt.Sprintf(`"ack_policy":%s,"filter_subject":"jobs.%d"`, policy, i)
		}))
	})
}

// BenchmarkCrowdPulls publishes to one JetStream consumer that has many pulls waiting.
func BenchmarkCrowdPulls(b *testing.B) {
	atSizes(b, idleSizes, func(b *testing.B, size int) {
		s := weir(mqttStream)(b)
		s.reportPublishCPU(b, 1, pullJobs(b, s, 1, size, func(int) string { return `"ack_policy":"explicit","max_waiting":10000` }))
	})
}

// fillJobs appends entries whose subjects go round jobs.0 to jobs.N-1.
func fillJobs(b *testing.B, s *server, entries, subjects int) {
	conn, payload := dialRESP(b, s), strings.Repeat("0123456789", 10)
	for from := 0; from < entries; from += 1000 {
		var requests []byte
		for i := from; i < min(from+1000, entries); i++ {
			requests = resptest.Encode(requests, "XADD", "jobs", "*", "_subject", fmt.Sprint("jobs.", i%subjects), "data", payload)
		}
		conn.send(requests)
		for range min(1000, entries-from) {
			conn.bulk()
		}
	}
	must(b, conn.err)
}

// BenchmarkCrowdDisconnect closes the connections of all the MQTT members of a group, which have ten entries each.
func BenchmarkCrowdDisconnect(b *testing.B) { leaveTogether(b, nil) }

// BenchmarkCrowdGoodbye does the same with members that send DISCONNECT first.
func BenchmarkCrowdGoodbye(b *testing.B) { leaveTogether(b, mqtttest.Frame(0xe0)) }

func leaveTogether(b *testing.B, lastWords []byte) {
	atSizes(b, []int{300, 3000}, func(b *testing.B, size int) {
		s := weir(mqttStream)(b)
		conns := joinMQTT(b, s, size)
		fillJobs(b, s, 10*size, 1)
		spent := s.cpuDuring(b, func() {
			s.reportLongestWait(b, func() {
				for _, c := range conns {
					_, err := c.Write(lastWords)
					must(b, err)
					must(b, c.Conn.(*net.TCPConn).CloseWrite()) // Close would reset it, because of the unread entries
				}
				testserver.Eventually(b, "every member to leave", func() bool { return openFiles(b, s) < 50 })
			})
		})
		b.ReportMetric(float64(spent.Microseconds())/float64(size), "cpu-µs/member")
	})
}

// BenchmarkCrowdFirstMetrics asks for the metrics right after a restart, with filtered groups that have read nothing.
func BenchmarkCrowdFirstMetrics(b *testing.B) {
	const entries = 500_000
	atSizes(b, []int{20, 200}, func(b *testing.B, size int) {
		s := weirWithAdmin(b)
		pullJobs(b, s, size, 0, func(i int) string { return fmt.Sprintf(`"ack_policy":"explicit","filter_subject":"jobs.%d"`, i) })
		fillJobs(b, s, entries, size)
		s.processes[0].Stop()
		s.restart()
		var text []byte
		began := time.Now()
		spent := s.cpuDuring(b, func() {
			response, err := http.Get("http://" + s.addrs["admin"] + "/metrics") //nolint:noctx // the benchmark has a time limit
			must(b, err)
			defer response.Body.Close()
			text, err = io.ReadAll(response.Body)
			must(b, err)
		})
		b.ReportMetric(float64(time.Since(began).Milliseconds()), "ms")
		b.ReportMetric(float64(spent.Milliseconds()), "cpu-ms")
		right := 0
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, "weir_group_lag") && strings.HasSuffix(line, fmt.Sprintf(" %d\n", entries/size)) {
				right++
			}
		}
		expectCount(b, "groups with the right lag", right, size)
	})
}

// weirWithAdmin is a server with the stream jobs and the admin adapter.
func weirWithAdmin(b *testing.B) *server {
	s := weir(mqttStream)(b)
	s.processes[0].Stop()
	must(b, os.WriteFile(filepath.Join(s.dir, "broker.yaml"), []byte(weirConfig(mqttStream)+"  - {type: admin, listen: \"127.0.0.1:0\"}\n"), 0o600))
	s.restart()
	return s
}

// openFiles counts the server's file descriptors, which include its connections.
func openFiles(b *testing.B, s *server) int {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.processes[0].Pid()))
	must(b, err)
	return len(files)
}
