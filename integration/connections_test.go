package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var everyListener = []string{"resp", "websocket", "mqtt", "nats", "sentinel", "admin"}

// listening returns the key adapters with every listener, each with more keys.
func listening(keys string) string {
	yaml := "adapters:\n"
	for _, typ := range everyListener {
		yaml += fmt.Sprintf("  - {type: %s, listen: \"127.0.0.1:0\", %s}\n", typ, keys)
	}
	return yaml
}

// withFewFiles returns a program that is Weir under `ulimit -n`.
func withFewFiles(t *testing.T, files int) string {
	path := filepath.Join(t.TempDir(), "weir")
	script := fmt.Sprintf("#!/bin/sh\nulimit -n %d && exec %q \"$@\"\n", files, testserver.Weir(t))
	syscall.ForkLock.RLock() // a child of another test would hold the file open, and it could not be run
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

// idlers opens connections that send nothing.
func idlers(t *testing.T, addr string, n int) (sockets []net.Conn) {
	t.Helper()
	for range n {
		socket, err := net.Dial("tcp", addr)
		must(t, err)
		t.Cleanup(func() { socket.Close() })
		sockets = append(sockets, socket)
	}
	return sockets
}

func expectHungUp(t *testing.T, socket net.Conn) {
	t.Helper()
	must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(socket); os.IsTimeout(err) {
		t.Fatal("the connection stayed open to", socket.RemoteAddr())
	}
}

// expectStatus asks on a new connection, as the admin if the path is one of the API's.
func expectStatus(t *testing.T, addr, path string, want int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+path, nil)
	must(t, err)
	if request.Close = true; strings.HasPrefix(path, "/api/") {
		request.SetBasicAuth("admin", accesstest.Password)
	}
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	expectEqual(t, "the status of "+path, reply.StatusCode, want)
}

// appendLarge makes Weir open new segments and write a checkpoint.
func appendLarge(t *testing.T, c *resptest.Conn) {
	t.Helper()
	for i := 1; i <= 3; i++ {
		id := fmt.Sprint(i, "-0")
		expectEqual(t, "the ID", c.Do("XADD", "large", id, "f", strings.Repeat("x", 7<<20)).Text, id)
	}
	testserver.Eventually(t, "a checkpoint", func() bool { return infoNumber(t, c, "checkpoints") > 0 })
}

func TestClientsLeaveFileDescriptorsForStorage(t *testing.T) {
	t.Parallel()
	w := &weir{t: t, dir: folderWith(t, listening("")+"memory: 1MiB\n")}
	w.Process = testserver.Start(t, w.dir, withFewFiles(t, 256), "serve")
	w.AwaitOutput("weir is ready")
	c := w.dial()
	expectEqual(t, "maxclients", infoNumber(t, c, "maxclients"), 133)
	idlers(t, w.addr("resp"), 400)
	w.dial().ExpectNext("-ERR max number of clients reached")
	for _, typ := range everyListener[1:] {
		idlers(t, w.addr(typ), 100)
	}
	expectStatus(t, w.addr("admin"), "/healthz", http.StatusOK)
	appendLarge(t, c)
	stopCleanly(t, w)
	expectEqual(t, "the notices", strings.Count(w.Output(), "the limit on open files lowers max_connections"), 1)
	expectEqual(t, "the failures", strings.Count(w.Output(), "too many open files"), 0)

	p := testserver.Start(t, w.dir, withFewFiles(t, 64), "serve")
	expectEqual(t, "the exit code with 64 files", p.Wait(), 1)
	expectContains(t, p.Output(), "ulimit -n")
}

func TestStrangersDoNotKeepUsersOut(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listening("")+"limits: {max_connections: 8}\n"+accesstest.Users)
	first := w.dialAs("admin")
	for _, typ := range everyListener {
		oldest := idlers(t, w.addr(typ), 140)[0]
		expectHungUp(t, oldest)
		w.dialAs("admin").Expect("PING", "+PONG")
		expectStatus(t, w.addr("admin"), "/healthz", http.StatusOK)
	}
	w.AwaitOutput("closing the oldest")
	first.Expect("PING", "+PONG")

	late := w.dial()
	expectContains(t, late.Do("PING").Text, "NOAUTH")
	w.dialAs("admin")
	w.dial().ExpectNext("-ERR max number of clients reached")
	late.Expect("AUTH admin "+accesstest.Password, "-ERR max number of clients reached")
	expectDisconnected(t, late)
	expectStatus(t, w.addr("admin"), "/healthz", http.StatusOK)
	expectStatus(t, w.addr("admin"), "/readyz", http.StatusOK)
	expectStatus(t, w.addr("admin"), "/api/v1/streams", http.StatusServiceUnavailable)
}

// expectLastWords sends a request, and reads until the broker hangs up.
func expectLastWords(t *testing.T, socket net.Conn, request, want string) {
	t.Helper()
	must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.WriteString(socket, request)
	must(t, err)
	reply, _ := io.ReadAll(socket) // any kind of end will do
	expectContains(t, string(reply), want)
}

func TestClientThatLosesTheLastPlaceIsToldSo(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listening("")+"limits: {max_connections: 2}\nusers: [{name: u, password: p, admin: true}]")
	watcher := http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}} // which takes the first place
	defer watcher.CloseIdleConnections()
	page, _, err := websocket.DefaultDialer.Dial(webSocketURL(w), nil)
	must(t, err)
	defer page.Close()
	late := map[string]net.Conn{}
	for _, typ := range []string{"resp", "sentinel", "nats", "mqtt"} {
		late[typ] = idlers(t, w.addr(typ), 1)[0]
		testserver.Eventually(t, "the connection to be accepted", func() bool {
			reply, err := watcher.Get("http://u:p@" + w.addr("admin") + "/api/v1/status")
			must(t, err)
			defer reply.Body.Close()
			status, err := io.ReadAll(reply.Body)
			must(t, err)
			return strings.Contains(string(status), fmt.Sprintf("%q:1", typ))
		})
	}
	w.dial().Expect("AUTH u p", "+OK")

	expectLastWords(t, late["resp"], "AUTH u p\r\n", "-ERR max number of clients reached")
	expectLastWords(t, late["sentinel"], "AUTH u p\r\n", "-ERR max number of clients reached")
	expectLastWords(t, late["nats"], `CONNECT {"user":"u","pass":"p"}`+"\r\n", "-ERR 'maximum connections exceeded'")
	const connect, serverUnavailable = "\x10\x13\x00\x04MQTT\x04\xc2\x00\x00\x00\x01c\x00\x01u\x00\x01p", "\x20\x02\x00\x03"
	expectLastWords(t, late["mqtt"], connect, serverUnavailable)
	must(t, page.WriteJSON(map[string]any{"op": "auth", "ref": 0, "user": "u", "password": "p"}))
	if _, _, err := page.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseTryAgainLater) {
		t.Fatalf("got %v, want the close code 1013", err)
	}
}

func TestUnfinishedHandshakesDoNotKeepCertificatesOut(t *testing.T) {
	t.Parallel()
	for _, users := range []string{"", "users: [{name: app, certificate: app, admin: true}]"} {
		authority := accesstest.NewAuthority(t)
		w := &weir{t: t, dir: folderWith(t, listening("tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}")+"limits: {max_connections: 1}\n"+users)}
		authority.Write(w.dir)
		w.start()
		late := idlers(t, w.addr("resp"), 140)[139]
		socket, err := tls.Dial("tcp", w.addr("resp"), authority.Client(authority.Issue("app")))
		must(t, err)
		defer socket.Close()
		_, err = io.WriteString(socket, "PING\r\n")
		must(t, err)
		reply := make([]byte, 5)
		_, err = io.ReadFull(socket, reply)
		must(t, err)
		expectEqual(t, "the reply", string(reply), "+PONG")
		config := authority.Client(authority.Issue("app"))
		config.ServerName = "127.0.0.1"
		expectLastWords(t, tls.Client(late, config), "PING\r\n", "-ERR max number of clients reached")
		expectHungUp(t, idlers(t, w.addr("resp"), 1)[0])
		w.AwaitOutput("max_connections is reached")
	}
}

func TestBurstOfUsersAllLogIn(t *testing.T) {
	t.Parallel()
	const users = 1000
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	must(t, err)
	w := startWeir(t, fmt.Sprintf("%slimits: {max_connections: %d}\nusers: [{name: default, password_hash: %q}]", respOnly, users, hash))
	var clients []*resptest.Conn
	for range users {
		clients = append(clients, w.dial())
	}
	for _, c := range clients {
		c.Send("AUTH", "secret")
	}
	for _, c := range clients {
		c.ExpectNext("+OK")
	}
}

func TestFollowerKeepsUsersAndDescriptorsFromStrangers(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Options{
		Binary: withFewFiles(t, 272), Adapters: []string{"admin"}, Direct: true, YAML: "memory: 1MiB\n" + accesstest.Users,
	})
	leader := c.Leader()
	follower := c.Others(leader)[0]
	logIn := func() *resptest.Conn {
		conn := resptest.Dial(t, follower.Addr("resp"))
		conn.Expect("AUTH admin "+accesstest.Password, "+OK")
		return conn
	}
	first := logIn()
	for _, addr := range []string{leader.Peer, follower.Peer, leader.Addr("resp"), follower.Addr("admin"), follower.Addr("resp")} {
		idlers(t, addr, 300)
	}
	logIn()
	expectStatus(t, follower.Addr("admin"), "/healthz", http.StatusOK)
	appendLarge(t, first)
	for _, n := range c.Nodes {
		if !n.Running() || strings.Contains(n.Output(), "too many open files") {
			t.Errorf("node %s has run out of descriptors", n.Name)
		}
	}
}

func TestUsersAmongStrangersGetThroughAFollower(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Options{Binary: withFewFiles(t, 272), Adapters: []string{"admin"}, Direct: true, YAML: accesstest.Users})
	addr := c.Others(c.Leader())[0].Addr("resp")
	users := make([]*resptest.Conn, 30)
	for i := range users {
		idlers(t, addr, 23)
		users[i] = resptest.Dial(t, addr)
		users[i].Send("AUTH", "admin", accesstest.Password)
	}
	lost := 0
	for _, user := range users {
		if reply, err := user.Next(); err != nil || reply.Text != "OK" {
			lost++
		}
	}
	// A stranger has only 0.1 s with so few files, so a pause of the machine can cost a few users their turn.
	if lost > len(users)/2 {
		t.Fatalf("%d of %d users could not log in", lost, len(users))
	}
}
