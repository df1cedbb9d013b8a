// Package diagnosis tests GET /diagnosis and GET /history with real clients. The brokers run on a simulated network
// and a fake clock, so that an hour passes in a moment.
package diagnosis

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/weirmq/weir/adapters/admin"
	"github.com/weirmq/weir/adapters/mqtt"
	"github.com/weirmq/weir/adapters/nats"
	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/adapters/websocket"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/simnet"
)

const listeners = `adapters:
  - {type: admin, listen: "127.0.0.1:8222"}
  - {type: resp, listen: "127.0.0.1:6379"}
  - {type: nats, listen: "127.0.0.1:4222"}
  - {type: mqtt, listen: "127.0.0.1:1883"}
  - {type: websocket, listen: "127.0.0.1:8080"}
`

func init() { logging.Disable() } // killed workers fail to dial

// world is a network with its clients.
type world struct {
	t       *testing.T
	net     *simnet.Net
	hosts   byte
	workers sync.WaitGroup
}

// simulate runs a test in a bubble, beside the other tests.
func simulate(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, net: simnet.New(1)}
		t.Cleanup(func() {
			w.workers.Wait()
			pass(time.Minute) // for the timers that clients leave behind
		})
		test(t, w)
	})
}

// pass lets time go by on the fake clock.
func pass(d time.Duration) { time.Sleep(d) }

// machine is a client's host. Killing it resets its connections.
type machine struct{ *simnet.Host }

func (w *world) machine() machine {
	w.hosts++
	m := machine{w.net.Boot(netip.AddrFrom4([4]byte{127, 0, 1, w.hosts}))}
	w.t.Cleanup(m.Kill)
	return m
}

func (m machine) dial(ctx context.Context, _, address string) (net.Conn, error) {
	return m.Host.Dial(ctx, address)
}

// Dial is for the NATS client.
func (m machine) Dial(_, address string) (net.Conn, error) {
	return m.Host.Dial(context.Background(), address)
}

func (m machine) http() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: m.dial}}
}

// node is a broker, with an operator's clients.
type node struct {
	*world
	ip     netip.Addr
	host   *simnet.Host
	disk   *powerloss.Disk
	cfg    *config.Config
	broker *broker.Broker
	http   *http.Client
	redis  *redis.Client
	admin  string // the admin listener's address
	login  string // "user:password@" or ""
}

// start starts the broker with that number. The YAML follows the list of adapters.
func (w *world) start(number byte, yaml string) *node {
	n := &node{world: w, ip: netip.AddrFrom4([4]byte{127, 0, 0, number}), disk: powerloss.New(w.t.TempDir())}
	var err error
	n.cfg, err = config.Parse([]byte(listeners+yaml), filepath.Join(n.disk.Root(), "broker.yaml"))
	must(w.t, err)
	n.open()
	w.t.Cleanup(func() { _ = n.broker.Close() }) // a killed node's fails
	operator := w.machine()
	n.admin, n.http, n.redis = n.address(8222), operator.http(), n.redisOn(operator)
	return n
}

func (n *node) open() {
	var err error
	n.host = n.net.Boot(n.ip)
	n.broker, err = broker.Open(context.Background(), n.cfg, broker.Options{
		Adapters: []broker.AdapterType{admin.Type, resp.Type, nats.Type, mqtt.Type, websocket.Type},
		Network:  n.host, Disk: disk.Setup{FS: n.disk},
	})
	must(n.t, err)
}

func (n *node) restart() {
	must(n.t, n.broker.Close())
	pass(time.Second)
	n.open()
}

func (n *node) address(port int) string { return fmt.Sprint(n.ip, ":", port) }

func (n *node) redisOn(m machine) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: n.address(6379), Dialer: m.dial, DialerRetries: 1})
	n.t.Cleanup(func() { _ = c.Close() }) // the test may have closed it
	return c
}

// do runs a Redis command.
func (n *node) do(format string, args ...any) {
	n.t.Helper()
	must(n.t, n.redis.Do(n.t.Context(), words(format, args...)...).Err())
}

func words(format string, args ...any) (list []any) {
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		list = append(list, word)
	}
	return list
}

// fill makes a stream with a group g, unless they exist, and appends entries.
func (n *node) fill(stream string, entries int) {
	pipe := n.redis.Pipeline()
	pipe.XGroupCreateMkStream(n.t.Context(), stream, "g", "0")
	for range entries {
		pipe.Do(n.t.Context(), "XADD", stream, "*", "f", "v")
	}
	replies, _ := pipe.Exec(n.t.Context()) // the group may exist
	for _, reply := range replies[1:] {
		must(n.t, reply.Err())
	}
}

// work starts a worker that reads count entries of group g at a time, and takes job for each batch.
func (n *node) work(stream, consumer string, count int64, job time.Duration) machine {
	m, ctx := n.machine(), n.t.Context()
	c := n.redisOn(m)
	n.workers.Go(func() {
		for ctx.Err() == nil {
			read, err := c.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: consumer, Streams: []string{stream, ">"}, Count: count}).Result()
			if err != nil {
				return
			}
			pass(job)
			var ids []string
			for _, entry := range read[0].Messages {
				ids = append(ids, entry.ID)
			}
			c.XAck(ctx, stream, "g", ids...)
		}
	})
	return m
}

// call takes "METHOD path body", and returns the status.
func (n *node) call(line string, answer any) int {
	n.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(parts[0], "http://"+n.login+n.admin+parts[1], strings.NewReader(parts[2]))
	must(n.t, err)
	response, err := n.http.Do(request)
	must(n.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(n.t, err)
	if text, ok := answer.(*string); ok {
		*text = string(body)
	} else if answer != nil {
		must(n.t, json.Unmarshal(body, answer))
	}
	return response.StatusCode
}

type finding struct {
	Severity, Code, Stream, Name, Cause, Command string
	Members                                      []string
	Count                                        int64
	ETA                                          int64 `json:"eta_ms"`
	At                                           int64 `json:"at_ms"`
}

// expect checks the severity, code and stream or name of every finding, in their order, and returns the findings.
func (n *node) expect(query string, want ...string) []finding {
	n.t.Helper()
	var answer struct{ Findings []finding }
	status := n.call("GET /api/v1/diagnosis"+query, &answer)
	var got []string
	for _, f := range answer.Findings {
		got = append(got, strings.TrimSpace(f.Severity+" "+f.Code+" "+f.Stream+f.Name))
	}
	if status != http.StatusOK || fmt.Sprint(got) != fmt.Sprint(want) {
		n.t.Fatalf("diagnosis%s: got %d %q, want %q\n%+v", query, status, got, want, answer.Findings)
	}
	return answer.Findings
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to contain %q", got, want)
	}
}
