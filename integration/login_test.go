package integration

import (
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"
	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// rewrite gives Weir another file, and waits for it to be applied or refused.
func (w *weir) rewrite(yaml string) {
	w.t.Helper()
	reloads := func() int { return strings.Count(w.Output(), "reloaded") }
	before := reloads()
	must(w.t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(yaml), 0o600))
	w.Signal(syscall.SIGHUP)
	testserver.Eventually(w.t, "the reload", func() bool { return reloads() > before })
}

func expectDisconnected(t *testing.T, c *resptest.Conn) {
	t.Helper()
	if reply, err := c.Next(); err == nil {
		t.Fatalf("got %s, want the connection closed", reply)
	}
}

func TestLogins(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("hashed-secret"), bcrypt.MinCost)
	must(t, err)
	w := startWeir(t, fourProtocols+"users:\n  - {name: default, password: plain-secret, admin: true}\n  - {name: ops, admin: true, password_hash: "+string(hash)+"}")
	for _, login := range [][2]string{{"", "plain-secret"}, {"ops", "hashed-secret"}, {"ops", "hashed-secret"}} {
		c := redis.NewClient(&redis.Options{Addr: w.addr("resp"), Username: login[0], Password: login[1]})
		must(t, c.XLen(t.Context(), "orders").Err())
		must(t, c.Close())
	}
	c := w.dial()
	for _, wrong := range []string{"AUTH ops plain-secret", "AUTH hashed-secret", "AUTH wrong-secret hashed-secret", "HELLO 3 AUTH ops wrong-secret"} {
		expectContains(t, c.Do(strings.Fields(wrong)...).Text, "WRONGPASS")
	}
	// What follows a login in one write is not held to a stranger's limit.
	c.SendRaw(string(resptest.Encode(resptest.Encode(nil, "AUTH", "plain-secret"), "XADD", "big", "1-0", "f", strings.Repeat("x", 1<<20))))
	c.ExpectNext("+OK")
	c.ExpectNext(`"1-0"`)

	nc, err := nats.Connect(w.addr("nats"), nats.Token("plain-secret"))
	must(t, err)
	nc.Close()
	_, err = nats.Connect(w.addr("nats"), nats.UserInfo("ops", "wrong-secret"))
	expectContains(t, strings.ToLower(err.Error()), "authorization violation")
	for version, code := range map[mqtttest.Version]byte{mqtttest.V311: 4, mqtttest.V5: 0x86} {
		ack := mqtttest.Dial(t, w.addr("mqtt"), version).Handshake(mqtttest.Options{Username: "ops", Password: "wrong-secret"})
		expectEqual(t, "the CONNACK", ack.ReasonCode, code)
	}
	stopCleanly(t, w)
	if expectContains(t, w.Output(), "a login failed"); strings.Contains(w.Output(), "secret") || strings.Contains(w.Output(), "$2a$") {
		t.Fatal("the log has a secret:", w.Output())
	}
}

func TestStrangerGetsLittleRoomAndTime(t *testing.T) {
	t.Parallel()
	w := startWeir(t, fourProtocols+accesstest.Users)
	user, sockets := w.dialAs("admin"), []net.Conn{}
	for adapter, start := range map[string]string{
		"resp": "*2\r\n$4\r\nAUTH\r\n$8000000\r\n", "nats": "PUB a 8000000\r\n", "mqtt": "\x10\xff\xff\x1f", "websocket": "GET /ws HTTP/1.1\r\nX: ",
	} {
		for _, sent := range []string{start, start + strings.Repeat("x", 70<<10)} {
			socket, err := net.Dial("tcp", w.addr(adapter))
			must(t, err)
			defer socket.Close()
			_, _ = io.WriteString(socket, sent) // it may be cut short
			sockets = append(sockets, socket)
		}
	}
	for _, socket := range sockets {
		must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(socket); os.IsTimeout(err) {
			t.Fatal("a stranger stayed connected to", socket.RemoteAddr())
		}
	}
	user.Expect("PING", "+PONG")
}

func TestReloadOfUsers(t *testing.T) {
	t.Parallel()
	w := startWeir(t, strings.Replace(guarded, accesstest.Users, "", 1))
	anonymous := w.dial()
	anonymous.Expect("PING", "+PONG")
	w.rewrite(guarded)
	expectDisconnected(t, anonymous)

	removed, renewed, blocked, narrowed, admin := w.dialAs("writer"), w.dialAs("manager"), w.dialAs("consumer"), w.dialAs("reader"), w.dialAs("admin")
	blocked.Send("XREADGROUP", "GROUP", "g", "c", "BLOCK", "0", "STREAMS", "s", ">")
	awaitBlocked(t, admin)
	w.rewrite(strings.NewReplacer("name: writer", "name: newcomer", "manager, password: open-sesame", "manager, password: new",
		"consume: [s*]", "consume: [t*]", "read: [s*]", "read: [t*]").Replace(guarded))
	for _, c := range []*resptest.Conn{removed, renewed, blocked} {
		expectDisconnected(t, c)
	}
	expectContains(t, narrowed.Do("XLEN", "s").Text, "NOPERM")
	narrowed.Expect("XLEN t", ":0")
	w.dialAs("newcomer").Expect("XADD s 1-0 f v", `"1-0"`)

	w.rewrite(strings.Replace(guarded, "admin: true", "admin: maybe", 1))
	admin.Expect("XLEN s", ":1")
}

func TestTLSOnEveryListener(t *testing.T) {
	t.Parallel()
	yaml := strings.ReplaceAll(fourProtocols, `:0"}`, `:0", tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}}`) +
		"users: [{name: device, certificate: sensor-7, admin: true}, {name: ops, password: secret, admin: true}]"
	first, second, w := accesstest.NewAuthority(t), accesstest.NewAuthority(t), &weir{t: t, dir: folderWith(t, yaml)}
	first.Write(w.dir)
	w.start()
	// admitted names the protocols on which a client gets to add an entry.
	admitted := func(conf *tls.Config, user, password string) (protocols []string) {
		note := func(protocol string, err error) {
			if err == nil {
				protocols = append(protocols, protocol)
			}
		}
		c := redis.NewClient(&redis.Options{Addr: w.addr("resp"), TLSConfig: conf, Username: user, Password: password, MaxRetries: -1, DialerRetries: 1})
		defer c.Close()
		note("resp", c.XAdd(t.Context(), &redis.XAddArgs{Stream: "orders", Values: []string{"f", strings.Repeat("x", 1<<20)}}).Err())

		if nc, err := nats.Connect(w.addr("nats"), nats.Secure(conf), nats.UserInfo(user, password)); err == nil {
			defer nc.Close()
			_, err = nc.Request("orders.a", nil, time.Minute)
			note("nats", err)
		}
		if socket, _, err := (&websocket.Dialer{TLSClientConfig: conf}).Dial("wss://"+w.addr("websocket")+"/ws", nil); err == nil {
			defer socket.Close()
			var answer struct{ Op string }
			if user != "" {
				must(t, socket.WriteJSON(map[string]any{"op": "auth", "ref": 0, "user": user, "password": password}))
				must(t, socket.ReadJSON(&answer))
			}
			must(t, socket.WriteJSON(map[string]any{"op": "publish", "ref": 1, "stream": "orders", "fields": []string{"f", "v"}}))
			if err = socket.ReadJSON(&answer); answer.Op == "ok" {
				note("websocket", err)
			}
		}
		if socket, err := tls.Dial("tcp", w.addr("mqtt"), conf); err == nil {
			device := mqtttest.Over(t, socket, mqtttest.V5)
			_, _ = socket.Write(device.Encode(mqtttest.Options{Username: user, Password: password}.Packet())) // the read tells
			if _, err := device.Next(); err == nil {
				_, _ = socket.Write([]byte{0xc0, 0})
				_, err = device.Next()
				note("mqtt", err)
			}
		}
		return protocols
	}
	all := []string{"resp", "nats", "websocket", "mqtt"}
	expectEqual(t, "with a user's certificate", admitted(first.Client(first.Issue("sensor-7")), "", ""), all)
	expectEqual(t, "with another and a password", admitted(first.Client(first.Issue("laptop")), "ops", "secret"), all)
	expectEqual(t, "with another alone", admitted(first.Client(first.Issue("ops")), "", ""), nil)
	expectEqual(t, "with a password alone", admitted(first.Client(), "ops", "secret"), nil)
	expectEqual(t, "with a forged certificate", admitted(first.Client(second.Issue("sensor-7")), "", ""), nil)

	must(t, os.WriteFile(filepath.Join(w.dir, "key.pem"), []byte("half written"), 0o600))
	w.rewrite(yaml)
	expectEqual(t, "after a reload that is refused", admitted(first.Client(first.Issue("sensor-7")), "", ""), all)
	second.Write(w.dir)
	w.rewrite(yaml)
	expectEqual(t, "with the new authority", admitted(second.Client(second.Issue("sensor-7")), "", ""), all)
	expectEqual(t, "with the old one", admitted(second.Client(first.Issue("sensor-7")), "", ""), nil)
}
