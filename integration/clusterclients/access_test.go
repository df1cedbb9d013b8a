package clusterclients

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

func reload(t *testing.T, n *clustertest.Node, old, replacement string) {
	t.Helper()
	path := filepath.Join(n.Dir, "broker.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput("reloaded the configuration")
}

func TestRightsApplyToAFollowersClient(t *testing.T) {
	c := prepare(t, accesstest.Users)
	c.StartAll()
	leader := c.Leader()
	r := c.Others(leader)[0].Dial()
	expectContains(t, r.Do("XLEN", "s").Text, "NOAUTH")
	expectContains(t, r.Do("AUTH", "reader", "wrong").Text, "WRONGPASS")
	leader.AwaitOutput("client=" + r.LocalAddr().String())
	r.Expect("AUTH reader "+accesstest.Password, "+OK")
	r.Expect("XLEN s", ":0")
	expectContains(t, r.Do("XADD", "s", "*", "f", "v").Text, "NOPERM")

	reload(t, leader, accesstest.Users, strings.Replace(accesstest.Users, "name: reader", "name: another", 1))
	if reply, err := r.Next(); err == nil {
		t.Fatalf("got %s, want the removed user's connection closed", reply)
	}
}

func TestLeaderWithoutUsersTakesNoClientOfANodeWithThem(t *testing.T) {
	c := prepare(t, "# users")
	c.StartAll()
	guarded := c.Others(c.Leader())[0]
	reload(t, guarded, "# users", accesstest.Users)
	expectContains(t, guarded.Dial().Do("XLEN", "s").Text, "CLUSTERDOWN")
	guarded.AwaitOutput("it has no users")
}

func TestLeaderThatLosesItsUsersDropsTheClientsOfANodeWithThem(t *testing.T) {
	c := prepare(t, accesstest.Users)
	c.StartAll()
	leader := c.Leader()
	stranger := c.Others(leader)[0].Dial()
	expectContains(t, stranger.Do("XLEN", "s").Text, "NOAUTH")

	reload(t, leader, accesstest.Users, "")
	stranger.Send("XLEN", "s")
	if reply, err := stranger.Next(); err == nil {
		t.Fatalf("got %s, want the connection closed", reply)
	}
}

func TestTLSEndsAtTheNodeThatWasCalled(t *testing.T) {
	const secure = " tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}"
	c := prepare(t, "users: [{name: device, certificate: sensor-7, admin: true}]", "resp"+secure, "mqtt"+secure, "nats"+secure, "websocket"+secure)
	authorities := map[*clustertest.Node]*accesstest.Authority{}
	for _, n := range c.Nodes {
		authorities[n] = accesstest.NewAuthority(t)
		authorities[n].Write(n.Dir)
	}
	c.StartAll()
	for n, authority := range authorities {
		for name, want := range map[string]string{"sensor-7": "resp nats websocket mqtt", "unknown": ""} {
			if got := admitted(t, n, authority.Client(authority.Issue(name))); got != want {
				t.Errorf("node %s admits %s on %q, want %q", n.Name, name, got, want)
			}
		}
	}
}

// admitted names the protocols on which a client is let in without a password.
func admitted(t *testing.T, n *clustertest.Node, conf *tls.Config) string {
	var protocols []string
	r := redis.NewClient(&redis.Options{Addr: n.Addr("resp"), TLSConfig: conf, MaxRetries: -1})
	defer r.Close()
	if r.XLen(t.Context(), "s").Err() == nil {
		protocols = append(protocols, "resp")
	}
	if nc, err := nats.Connect(n.Addr("nats"), nats.Secure(conf)); err == nil {
		protocols = append(protocols, "nats")
		nc.Close()
	}

	ws, _, err := (&websocket.Dialer{TLSClientConfig: conf}).Dial("wss://"+n.Addr("websocket")+"/ws", nil)
	must(t, err)
	defer ws.Close()
	must(t, ws.WriteJSON(map[string]any{"op": "publish", "ref": 1, "stream": "s", "fields": map[string]string{"f": "v"}}))
	if _, frame, _ := ws.ReadMessage(); strings.Contains(string(frame), `"op":"ok"`) {
		protocols = append(protocols, "websocket")
	}

	socket, err := net.Dial("tcp", n.Addr("mqtt"))
	must(t, err)
	if mqtttest.Over(t, tls.Client(socket, conf), mqtttest.V5).Handshake(mqtttest.Options{}).ReasonCode == 0 {
		protocols = append(protocols, "mqtt")
	}
	return strings.Join(protocols, " ")
}
