package sentinel

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start takes more keys for the sentinel, and more of broker.yaml.
func start(t *testing.T, keys, yaml string) *adaptertest.Broker {
	const adapters = `adapters: [{type: sentinel, listen: "127.0.0.1:0", %s}, {type: resp, listen: "127.0.0.1:0"}]` + "\n"
	return adaptertest.Start(t, fmt.Sprintf(adapters, keys)+yaml, Type, resp.Type)
}

func expectContains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want it to contain %q", got, want)
	}
}

func expectClosed(t *testing.T, c *resptest.Conn) {
	t.Helper()
	if reply, err := c.Next(); err == nil {
		t.Errorf("got %s, want the connection closed", reply)
	}
}

func TestANodeOnItsOwnNamesItself(t *testing.T) {
	b := start(t, "name: orders", "")
	_, port, _ := net.SplitHostPort(b.Addresses()[1].Addr.String())
	c := resptest.Dial(t, b.Addr())
	for _, version := range []string{"2", "3"} {
		expectContains(t, c.Do("HELLO", version, "SETNAME", "me"), `"mode" "sentinel"`)
		c.Expect("CLIENT GETNAME", `"me"`)
		c.Expect("sentinel GET-master-addr-by-name orders", `["127.0.0.1" "`+port+`"]`)
		expectContains(t, c.Do("SENTINEL", "MASTERS"), `"name" "orders" "ip" "127.0.0.1" "port" "`+port+`"`)
		expectContains(t, c.Do("SENTINEL", "MASTER", "orders"), `"flags" "master"`)
		expectContains(t, c.Do("INFO").Text, "address=127.0.0.1:"+port)
		c.Expect("SENTINEL SENTINELS orders", "[]")
		c.Expect("SENTINEL REPLICAS orders", "[]")
		c.Expect("ROLE", `["sentinel" ["orders"]]`)
		if reply := c.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "weir"); len(reply.Items) > 0 {
			t.Errorf("another name got %s", reply)
		}
	}
}

func TestAPortOnAllAddressesIsNamedByTheOneThatWasCalled(t *testing.T) {
	called := &net.TCPAddr{IP: net.IPv4(10, 0, 0, 5), Port: 26379}
	for ip, want := range map[string]string{"0.0.0.0": "10.0.0.5:6379", "::": "10.0.0.5:6379", "10.0.0.6": "10.0.0.6:6379"} {
		expectContains(t, reachable(&net.TCPAddr{IP: net.ParseIP(ip), Port: 6379}, called), want)
	}
}

func TestALeaderThatHasNotBeenReachedIsNotNamed(t *testing.T) {
	l := layoutOf(replica.Status{Node: "a", Leader: "b", Members: []replica.Member{
		{Name: "a", Ports: map[string]string{"resp": "a:1", "sentinel": "a:2"}},
		{Name: "b", Problem: "it has not been reached yet"},
		{Name: "c", Problem: "it has closed the connection", Ports: map[string]string{"resp": "[::1]:1", "sentinel": "[::1]:2"}},
		{Name: "d", Role: replica.Learner},
	}})
	if l.master != nil || l.quorum != 2 || !slices.Equal(l.sentinels, []instance{{"c", "::1", "2", true}}) {
		t.Errorf("got %+v", l)
	}
}

func TestBadRequestsAreToldWhy(t *testing.T) {
	c := resptest.Dial(t, start(t, "", "").Addr())
	tooMany := "SUBSCRIBE"
	for i := range maxSubscriptions + 1 {
		tooMany += fmt.Sprint(" ", i)
	}
	for command, want := range map[string]string{
		"XLEN s": "Sentinel port", "SENTINEL MONITOR x": "unknown command 'sentinel|monitor'", "SENTINEL FAILOVER weir": "weir cluster transfer",
		"SENTINEL": "wrong number", "SENTINEL MASTER": "wrong number", "PING a b": "wrong number",
		"SENTINEL MASTER x": "No such master", "SENTINEL SENTINELS x": "No such master", "SENTINEL SLAVES x": "No such master",
		"HELLO 4": "NOPROTO", "HELLO 3 AUTH x": "syntax error", "AUTH x": "without any password", "AUTH ann x": "WRONGPASS",
		"PING " + strings.Repeat("x", maxCommand): "too large", tooMany: "128 subscriptions",
	} {
		expectContains(t, c.Do(strings.Fields(command)...).Text, want)
		c.Expect("PING", "+PONG")
	}
	c.SendRaw("*x\r\n")
	expectContains(t, c.Receive().Text, "Protocol error")
	expectClosed(t, c)
}

func TestSubscribersInRESP2MayDoLittleElse(t *testing.T) {
	c := resptest.Dial(t, start(t, "", "").Addr())
	c.Expect("SUBSCRIBE +switch-master", `["subscribe" "+switch-master" :1]`)
	c.Expect("PSUBSCRIBE *", `["psubscribe" "*" :2]`)
	c.Expect("PING", `["pong" ""]`)
	expectContains(t, c.Do("ROLE").Text, "Can't execute")
	c.Expect("UNSUBSCRIBE", `["unsubscribe" "+switch-master" :1]`)
	c.Expect("PUNSUBSCRIBE *", `["punsubscribe" "*" :0]`)
	c.Expect("PING", "+PONG")
}

func TestABrowsersRequestRunsNothing(t *testing.T) {
	b := start(t, "", "")
	for head, refusals := range map[string]int{"POST / HTTP/1.1\r\n": 1, "PUT / HTTP/1.1\r\nHost: x\r\n": 2} {
		c := resptest.Dial(t, b.Addr())
		c.SendRaw(head + "\r\nPING\r\n")
		for range refusals {
			expectContains(t, c.Receive(), "-ERR")
		}
		expectClosed(t, c)
	}
}

// rights has every command, by who may run it.
var rights = map[string][]string{
	accesstest.Anybody: {"AUTH admin " + accesstest.Password, "HELLO 3 AUTH admin " + accesstest.Password, "QUIT"},
	accesstest.AllUsers: {
		"HELLO 3", "PING", "ROLE", "INFO", "CLIENT SETNAME x", "CLIENT GETNAME", "CLIENT SETINFO LIB-NAME x", "CLIENT TRACKING ON",
		"SUBSCRIBE x", "PSUBSCRIBE x", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SENTINEL GET-MASTER-ADDR-BY-NAME weir", "SENTINEL MASTERS",
		"SENTINEL MASTER weir", "SENTINEL SENTINELS weir", "SENTINEL REPLICAS weir", "SENTINEL SLAVES weir", "SENTINEL FAILOVER weir",
	},
}

func TestEveryCommandChecksAccess(t *testing.T) {
	b, untried := start(t, "", accesstest.Users), maps.Clone(commands)
	for allowed, lines := range rights {
		for _, line := range lines {
			words := strings.Fields(strings.ToLower(line) + " -")
			delete(untried, words[0])
			delete(untried, words[0]+"|"+words[1])
			accesstest.Try(t, line, allowed, func(role string) bool {
				c := resptest.Dial(t, b.Addr())
				defer c.Close()
				if role != accesstest.Stranger {
					c.Expect("AUTH "+role+" "+accesstest.Password, "+OK")
				}
				return strings.HasPrefix(c.Do(strings.Fields(line)...).Text, "NOAUTH")
			})
		}
	}
	for name := range untried {
		t.Errorf("%s is missing from the table", name)
	}

	c := resptest.Dial(t, b.Addr())
	expectContains(t, c.Do("AUTH", "admin", "wrong").Text, "WRONGPASS")
	expectContains(t, c.Do("HELLO", "3", "AUTH", "admin", "wrong").Text, "WRONGPASS")
	expectContains(t, c.Do("SENTINEL", "MASTERS").Text, "NOAUTH")
}

func TestACertificateLogsIn(t *testing.T) {
	dir, authority := t.TempDir(), accesstest.NewAuthority(t)
	authority.Write(dir)
	b := start(t, fmt.Sprintf("tls: {cert: '%s/cert.pem', key: '%[1]s/key.pem', client_ca: '%[1]s/ca.pem'}", dir), "users: [{name: app, certificate: app}]")
	ask := func(conf *tls.Config) error {
		c := redis.NewSentinelClient(&redis.Options{Addr: b.Addr(), TLSConfig: conf, MaxRetries: -1})
		defer c.Close()
		return c.GetMasterAddrByName(t.Context(), "weir").Err()
	}
	expectContains(t, ask(authority.Client(authority.Issue("app"))), "<nil>")
	expectContains(t, ask(authority.Client(authority.Issue("another"))), "NOAUTH")
}

func TestClientsCountTowardsMaxConnections(t *testing.T) {
	b := start(t, "", "limits: {max_connections: 1}")
	resptest.Dial(t, b.Addr()).Expect("PING", "+PONG")
	resptest.Dial(t, b.Addr()).ExpectNext("-ERR max number of clients reached")
}

func TestBadKeysAreRefused(t *testing.T) {
	for items, want := range map[string]string{
		`{type: sentinel}`: "add {type: resp}",
		`{type: resp}, {type: sentinel, name: "two words"}`:   "expected 1 to 63 letters",
		`{type: resp}, {type: sentinel, listen: "0.0.0.0:1"}`: "add users",
		`{type: resp}, {type: sentinel, quorum: 2}`:           "quorum",
	} {
		cfg, err := config.Parse([]byte("adapters: ["+items+"]"), filepath.Join(t.TempDir(), "broker.yaml"))
		if err == nil {
			err = broker.Check(cfg, broker.Options{Adapters: []broker.AdapterType{Type, resp.Type}})
		}
		expectContains(t, err, want)
	}
}
