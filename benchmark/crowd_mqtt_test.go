//go:build linux

package benchmark

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

const (
	connack, subscribe, suback, disconnect = 0x20, 0x82, 0x90, 0xe0
	retainFlag                             = 1
	aDay                                   = 86_400
)

// BenchmarkCrowdOfflineSessions pipelines publishes to persistent sessions that are away.
func BenchmarkCrowdOfflineSessions(b *testing.B) {
	const messages = 500
	plain := publishFrame(publishAtLeastOnce, "news/all", nil)
	for _, kind := range []struct {
		name, keys string
		frame      []byte // nil for Redis's PUBLISH
	}{
		{"mqtt", "", plain},
		{"resp", "", nil},
		{"expiring", "", publishFrame(publishAtLeastOnce, "news/all", []byte{2, 0, 0, 0, 0})}, // a Message Expiry Interval of 0
		{"max_queued", ", max_queued: 100", plain},
	} {
		b.Run(kind.name, func(b *testing.B) {
			atSizes(b, []int{2000, 20_000}, func(b *testing.B, sessions int) {
				s := weirWithMQTTKeys(kind.keys)(b)
				leaveSessions(b, s, sessions)
				reportCrowd(b, s, func() {
					if kind.frame != nil {
						pipeline(b, s, messages, func(int) []byte { return kind.frame })
						return
					}
					conn := dialRESP(b, s)
					conn.send(bytes.Repeat(resptest.Encode(nil, "PUBLISH", "news.all", "hello"), messages))
					for range messages {
						expectCount(b, "subscribers", conn.header(':'), sessions)
					}
				})
			})
		})
	}
}

// BenchmarkCrowdOnlineSessions pipelines publishes to persistent sessions that acknowledge them.
func BenchmarkCrowdOnlineSessions(b *testing.B) {
	atSizes(b, []int{500, 5000}, func(b *testing.B, sessions int) {
		const messages = 50
		s, conns := weir("")(b), make([]*mqttConn, sessions)
		inParallel(b, sessions, func(i int) (err error) {
			conns[i], err = openSession(b, s, i, aDay, "news/#")
			return err
		})
		reportCrowd(b, s, func() {
			pipeline(b, s, messages, func(int) []byte { return publishFrame(publishAtLeastOnce, "news/all", nil) })
			clients(b, sessions, func(i int) ([]time.Duration, error) { return []time.Duration{0}, conns[i].take(messages) })
		})
	})
}

// BenchmarkCrowdSessionsReconnect has sessions with a backlog return together, and take its first messages.
func BenchmarkCrowdSessionsReconnect(b *testing.B) {
	atSizes(b, []int{500, 5000}, func(b *testing.B, sessions int) {
		s := weir("")(b)
		leaveSessions(b, s, sessions)
		pipeline(b, s, 1000, func(int) []byte { return publishFrame(publishAtLeastOnce, "news/all", nil) })
		reportCrowd(b, s, func() {
			inParallel(b, sessions, func(i int) error {
				c, err := openSession(b, s, i, aDay)
				if err != nil {
					return err
				}
				return c.take(10)
			})
		})
	})
}

// BenchmarkCrowdSessionsExpire has sessions with a backlog expire in the same millisecond.
func BenchmarkCrowdSessionsExpire(b *testing.B) {
	atSizes(b, []int{2000, 20_000}, func(b *testing.B, sessions int) {
		s := weir("")(b)
		leaveSessions(b, s, sessions)
		pipeline(b, s, 10, func(int) []byte { return publishFrame(publishAtLeastOnce, "news/all", nil) })
		s.processes[0].Stop()
		writeMQTTKeys(b, s, ", max_session_expiry: 1s")
		time.Sleep(time.Second)
		s.restart()
		reportCrowd(b, s, func() {
			conn, request := dialRESP(b, s), resptest.Encode(nil, "PUBLISH", "news.all", "anybody?")
			for conn.send(request); conn.header(':') > 0; conn.send(request) {
			}
			must(b, conn.err)
		})
	})
}

// BenchmarkCrowdRetained subscribes to all retained messages: one client that takes them, or many that take the first.
func BenchmarkCrowdRetained(b *testing.B) {
	for _, subscribers := range []int{1, 200} {
		b.Run(fmt.Sprint(subscribers, "_subscribers"), func(b *testing.B) {
			atSizes(b, []int{10_000, 100_000}, func(b *testing.B, topics int) {
				s := weir("")(b)
				pipeline(b, s, topics, func(i int) []byte {
					return publishFrame(publishAtLeastOnce|retainFlag, fmt.Sprint("devices/", i, "/state"), nil)
				})
				reportCrowd(b, s, func() {
					inParallel(b, subscribers, func(i int) error {
						c, err := openSession(b, s, i, 0, "devices/+/state")
						for n := 0; n < topics/subscribers && err == nil; n++ {
							err = c.takeOne(publishAtLeastOnce | retainFlag)
						}
						return err
					})
				})
			})
		})
	}
}

func reportCrowd(b *testing.B, s *server, work func()) {
	s.reportLongestWait(b, func() { b.ReportMetric(float64(s.cpuDuring(b, work))/1e6, "cpu-ms") })
	b.ReportMetric(float64(s.peak(b)>>20), "peak-MiB")
}

func weirWithMQTTKeys(keys string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		s := weir("")(t)
		if keys != "" {
			s.processes[0].Stop()
			writeMQTTKeys(t, s, keys)
			s.restart()
		}
		return s
	}
}

func writeMQTTKeys(t testing.TB, s *server, keys string) {
	yaml := strings.Replace(weirConfig(""), "type: mqtt", "type: mqtt"+keys, 1)
	must(t, os.WriteFile(filepath.Join(s.dir, "broker.yaml"), []byte(yaml), 0o600))
}

// inParallel runs n jobs, up to 500 at a time.
func inParallel(t testing.TB, n int, job func(i int) error) {
	workers := min(n, 500)
	clients(t, workers, func(first int) (_ []time.Duration, err error) {
		for i := first; i < n && err == nil; i += workers {
			err = job(i)
		}
		return []time.Duration{0}, err
	})
}

// leaveSessions makes offline sessions, each subscribed to the news and to a topic of its own.
func leaveSessions(t testing.TB, s *server, n int) {
	inParallel(t, n, func(i int) error {
		c, err := openSession(t, s, i, aDay, "news/#", fmt.Sprint("devices/", i))
		if err != nil {
			return err
		}
		defer c.Close()
		_, _ = c.Write([]byte{disconnect, 0}) // the read fails too
		_, err = io.Copy(io.Discard, c.Conn)
		return err
	})
}

// openSession starts or resumes a session, and subscribes at QoS 1. expiry is in seconds.
func openSession(t testing.TB, s *server, number int, expiry uint32, filters ...string) (*mqttConn, error) {
	conn, err := net.Dial("tcp", s.addrs["mqtt"])
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience)) // it is open
	out := new(bytes.Buffer)
	_, _ = mqtttest.Options{ClientID: fmt.Sprint("device", number), Resume: true, SessionExpiry: expiry}.Packet().WriteTo(out)
	for _, filter := range filters {
		out.Write(mqtttest.Frame(subscribe, []byte{0, 1, 0}, mqtttest.Text(filter), []byte{1}))
	}
	c := &mqttConn{Conn: conn, in: bufio.NewReader(conn), out: out.Bytes()}
	_, err = c.next(connack)
	for i := 0; i < len(filters) && err == nil; i++ {
		_, err = c.next(suback)
	}
	return c, err
}

func publishFrame(first byte, topic string, properties []byte) []byte {
	return mqtttest.Frame(first, mqtttest.Text(topic), []byte{0, 1, byte(len(properties))}, properties, make([]byte, 100))
}

// pipeline publishes n messages, 500 at a time.
func pipeline(t testing.TB, s *server, n int, frame func(i int) []byte) {
	c, err := openSession(t, s, -1, 0)
	must(t, err)
	for first := 0; first < n; first += 500 {
		last := min(first+500, n)
		for i := first; i < last; i++ {
			c.out = append(c.out, frame(i)...)
		}
		for range last - first {
			ack, err := c.next(puback)
			if must(t, err); len(ack) > 2 && ack[2] >= packets.PubackUnspecifiedError {
				t.Fatalf("a PUBACK has the code %#02x", ack[2])
			}
		}
	}
}

// take acknowledges n messages that are not retained.
func (c *mqttConn) take(n int) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = c.takeOne(publishAtLeastOnce)
	}
	return err
}

func (c *mqttConn) takeOne(kind byte) error {
	body, err := c.next(kind)
	if err == nil {
		id := body[2+binary.BigEndian.Uint16(body):]
		c.out = append(c.out, puback, 2, id[0], id[1])
	}
	return err
}
