package clusteradmin

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// A finder is a client library with its default options. It is given sentinels, and
// returns what tells the RESP port that its commands now go to, or "".
type finder func(t *testing.T, sentinels []string) (where func() string)

// laddr picks the port that was called out of CLIENT INFO.
func laddr(info string) string {
	_, rest, _ := strings.Cut(info, "laddr=")
	address, _, _ := strings.Cut(rest, " ")
	return address
}

func goRedis(t *testing.T, sentinels []string) func() string {
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "weir", SentinelAddrs: sentinels})
	t.Cleanup(func() { _ = client.Close() })
	return func() string {
		info, _ := client.Do(t.Context(), "CLIENT", "INFO").Text() // it is asked again
		return laddr(info)
	}
}

func rueidisClient(t *testing.T, sentinels []string) func() string {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: sentinels, Sentinel: rueidis.SentinelOption{MasterSet: "weir"}})
	must(t, err)
	t.Cleanup(client.Close)
	return func() string {
		info, _ := client.Do(t.Context(), client.B().ClientInfo().Build()).ToString() // it is asked again
		return laddr(info)
	}
}

func redisPy(t *testing.T, sentinels []string) func() string {
	// A distribution's package is for its own Python, which may not be the first on PATH.
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import redis").Run() == nil {
			return script(t, python, "redispy/sentinel.py", sentinels)
		}
	}
	testserver.Missing(t, "redis-py")
	return nil
}

func ioRedis(t *testing.T, sentinels []string) func() string {
	if _, err := os.Stat("../testdata/ioredis/node_modules/ioredis"); err != nil {
		testserver.Missing(t, "ioredis")
	}
	return script(t, testserver.Program(t, "node"), "ioredis/sentinel.js", sentinels)
}

// script runs one that prints laddr= and the port, whenever that changes.
func script(t *testing.T, interpreter, name string, sentinels []string) func() string {
	_, err := os.Stat("../testdata/" + name) // also tells the test cache that the result depends on it
	must(t, err)
	p := testserver.Start(t, "../testdata", interpreter, append([]string{name}, sentinels...)...)
	return func() string {
		if p.Exited() {
			t.Fatalf("%s has exited", name)
		}
		output := p.Output()
		return laddr(output[max(strings.LastIndex(output, "laddr="), 0):])
	}
}

func switchMaster(from, to *clustertest.Node) string {
	return `["message" "+switch-master" "weir ` + strings.ReplaceAll(from.Addr("resp")+" "+to.Addr("resp"), ":", " ") + `"]`
}

func TestClientsFindTheLeaderThroughSentinels(t *testing.T) {
	t.Parallel()
	c := prepare(t, "", "sentinel", "admin")
	c.StartAll()
	first := c.Leader()
	watcher := c.Others(first)[0]
	clients := map[string]func() string{}
	for name, find := range map[string]finder{"go-redis": goRedis, "rueidis": rueidisClient, "redis-py": redisPy, "ioredis": ioRedis} {
		clients[name] = find(t, []string{first.Addr("sentinel"), watcher.Addr("sentinel")})
	}
	expectAt := func(n *clustertest.Node) {
		t.Helper()
		for name, where := range clients {
			testserver.Eventually(t, name+" to reach node "+n.Name, func() bool { return where() == n.Addr("resp") })
		}
	}
	expectAt(first)

	asker, listener := resptest.Dial(t, watcher.Addr("sentinel")), resptest.Dial(t, watcher.Addr("sentinel"))
	for _, other := range c.Others(watcher) {
		_, port, _ := net.SplitHostPort(other.Addr("sentinel"))
		testserver.Eventually(t, "the sentinel of "+other.Name, func() bool {
			return strings.Contains(asker.Do("SENTINEL", "SENTINELS", "weir").String(), `"port" "`+port+`"`)
		})
	}
	listener.Expect("SUBSCRIBE +switch-master", `["subscribe" "+switch-master" :1]`)
	first.Kill()
	second := c.Leader()
	listener.ExpectNext(switchMaster(first, second))
	expectAt(second)

	// A node that has handed over still takes clients, so they must not stay with it.
	third := c.Others(first, second)[0]
	listener = resptest.Dial(t, second.Addr("sentinel"))
	listener.Expect("SUBSCRIBE +switch-master", `["subscribe" "+switch-master" :1]`)
	succeeds(t, second, "cluster transfer", "Node "+third.Name+" is the leader.")
	listener.ExpectNext(switchMaster(second, third))
	listener.Expect("PING", `["pong" ""]`)
	expectAt(third)

	third.Kill()
	asker = resptest.Dial(t, second.Addr("sentinel"))
	testserver.Eventually(t, "no leader to be named", func() bool { return len(asker.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "weir").Items) == 0 })
	asker.Expect("SENTINEL MASTERS", "[]")
}
