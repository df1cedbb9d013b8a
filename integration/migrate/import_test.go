package migrate

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestAnyUseHereIsRefusedByName(t *testing.T) {
	s := newScene(t, "")
	uses := []string{
		"XADD %s * f v", "XDEL %s 1", "XTRIM %s MAXLEN 1", "XREADGROUP GROUP g c STREAMS %s >", "XACK %s g 1", "XCLAIM %s g d 0 1",
		"XSETID %s 9", "XGROUP CREATE %s h 0", "XGROUP DESTROY %s g", "XGROUP SETID %s g 0", "EXPIRE %s 900", "WEIR.DELAY %s 1h f v",
	}
	for i := range len(uses) + 1 {
		fill(s.redis, fmt.Sprint("s", i), 3)
		s.do(s.redis, fmt.Sprintf("XGROUP CREATE s%d g 0", i), fmt.Sprintf("XREADGROUP GROUP g c COUNT 2 STREAMS s%d >", i))
	}
	s.succeeds("import")
	var refusals []string
	for i, use := range uses {
		s.do(s.weir, fmt.Sprintf(use, fmt.Sprint("s", i+1)))
		refusals = append(refusals, fmt.Sprintf(`refused "s%d": it has come into use`, i+1))
	}
	s.do(s.weir, "XRANGE s0 - +", "XREAD STREAMS s0 0", "XPENDING s0 g", "WEIR.POLICY SET s0 g ack_wait 1", "WEIR.RETENTION SET s0 max_entries 1")
	s.process.Kill()
	s.startWeir()
	before := state(s.weir, nil)
	s.fails("import --finish", append(refusals, `verified "s0"`, "was not finished")...)
	if after := state(s.weir, nil); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Fatalf("the import changed\n%q to\n%q", before, after)
	}
	s.do(s.weir, "DEL s1")
	s.succeeds("import --match s[01]", "verified equal: 2")
}

func TestPoliciesRestUntilTheStreamIsInUse(t *testing.T) {
	const stream = "{retention: {max_age: 1s, max_entries: 2}, groups: {g: {ack_wait: 1ms, max_deliveries: 1, consumer_expiry: 1ms}}}"
	s := newScene(t, fmt.Sprintf("streams: {used: %s, finished: %[1]s, witness: %[1]s}", stream))
	for _, name := range []string{"used", "finished"} {
		fill(s.redis, name, 5)
		s.do(s.redis, "XGROUP CREATE "+name+" g 0", "XREADGROUP GROUP g c STREAMS "+name+" >")
	}
	acted := func(name string) {
		testserver.Eventually(t, "the policies of "+name, func() bool {
			return s.weir.Do("XLEN", name).Text == "0" && s.weir.Do("XPENDING", name, "g").Items[0].Text == "0"
		})
	}
	s.succeeds("import", "verified equal: 2")
	s.process.Signal(syscall.SIGHUP)
	s.process.AwaitOutput("reloaded")
	s.process.Stop()
	s.startWeir()
	s.do(s.weir, "MULTI", "XADD witness 1 f v", "XREADGROUP GROUP g c STREAMS witness >", "EXEC")
	acted("witness")
	s.weir.Expect("XLEN used", ":5")
	s.weir.Expect("XPENDING used g", `[:5 "1-0" "5-0" [["c" "5"]]]`)
	s.do(s.weir, "XREADGROUP GROUP g c STREAMS used >")
	acted("used")
	s.succeeds("import --finish --match finished")
	acted("finished")
}

func TestWhatWeirHasAlready(t *testing.T) {
	s := newScene(t, "streams: {declared: {groups: {g: , own: }}, busy: {groups: {g: }}}")
	for _, name := range []string{"declared", "busy", "occupied"} {
		fill(s.redis, name, 3)
	}
	s.do(s.redis, "XGROUP CREATE declared g 2")
	s.do(s.weir, "XADD occupied 1 mine 1", "XADD unrelated 1 mine 1")
	resptest.Dial(t, s.weirAddr).Send("XREADGROUP", "GROUP", "g", "c", "BLOCK", "0", "STREAMS", "busy", ">")
	testserver.Eventually(t, "a blocked reader", func() bool { return strings.Contains(s.weir.Do("INFO").Text, "blocked_clients:1") })
	s.fails("import", `verified "declared"`, `refused "busy": a consumer`, `refused "occupied": Weir has a stream`, "refused: 2")
	s.weir.Expect("XRANGE occupied - +", `[["1-0" ["mine" "1"]]]`)
	s.weir.Expect("XLEN unrelated", ":1")

	first := s.redisAddr + "/0"
	s.newRedis()
	s.fails("import --match declared --source-name "+first, "has restarted")
	fill(s.redis, "declared", 2)
	s.fails("import --source-name "+first, "has restarted")
	s.do(s.redis, "XADD declared 3 n 2", "XADD declared 4 n 3", "XGROUP CREATE declared g 2")
	s.fails("import", "being imported from")
	s.succeeds("import --source-name "+first, `verified "declared" (entries: 4`)
	s.weir.Expect("XREADGROUP GROUP own c COUNT 1 STREAMS declared >", `[["declared" [["1-0" ["n" "0"]]]]]`)
}

func TestAnEntryThatIsTooLargeLeavesNoGap(t *testing.T) {
	s := newScene(t, "limits: {max_entry_size: 1KiB}")
	fill(s.redis, "s", 2)
	s.redis.Do("XADD", "s", "3", "f", strings.Repeat("v", 2000))
	s.do(s.redis, "XADD s 4 f v")
	s.fails("import --dry-run", `refused "s"`, "entry 3-0 has 2001 bytes", "max_entry_size")
	s.fails("import", `refused "s"`, "entry 3-0", "max_entry_size")
	s.weir.Expect("XLEN s", ":2")
	s.do(s.redis, "XDEL s 3")
	s.succeeds("import")
	s.expectEqual()
}

// relay returns an address that leads to another. Before it passes on what a client has
// sent, it asks whether to go on.
func relay(t *testing.T, to string, pass func(sent []byte) bool) string {
	return relayTo(t, func() string { return to }, pass)
}

// relayTo is relay, and asks for the other address at each connection.
func relayTo(t *testing.T, to func() string, pass func(sent []byte) bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", to())
		if err != nil {
			return
		}
		defer server.Close()
		go func() {
			_, _ = io.Copy(client, server)
			_ = client.Close()
		}()
		for buffer := make([]byte, 16<<10); ; {
			n, err := client.Read(buffer)
			if err != nil || !pass(buffer[:n]) {
				return
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestAnInterruptedImportGoesOn(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 5000)
	s.do(s.redis, "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >")
	var allowed atomic.Int64
	s.weirAddr = relay(t, s.weirAddr, func(sent []byte) bool { return allowed.Add(-int64(len(sent))) > 0 })
	for _, bytes := range []int64{1000, 100_000, 150_000, 130_000} {
		allowed.Store(bytes)
		s.fails("import", "run the import again")
	}
	allowed.Store(1 << 30)
	s.succeeds("import", "verified equal: 1")
	s.expectEqual()
}

func TestAChangingSourceIsNotCalledEqual(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 10)
	var quiet atomic.Bool
	writer := resptest.Dial(t, s.redisAddr)
	s.redisAddr = relay(t, s.redisAddr, func(sent []byte) bool {
		if !quiet.Load() && strings.Contains(string(sent), "XRANGE") {
			_, _ = writer.Write(resptest.Encode(nil, "XADD", "s", "*", "f", "v"))
			_, _ = writer.Next()
		}
		return true
	})
	s.succeeds("import", "was changing", "verified equal: 0")
	s.fails("import --finish", "was not finished")
	quiet.Store(true)
	s.succeeds("import --finish", "verified equal: 1")
	s.expectEqual()
}

func TestDryRun(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s\x1b[2J", 3)
	s.do(s.redis, "XINFO STREAM s\x1b[2J", "SET lock 1", "RPUSH jobs a", "SADD seen a", "LLEN jobs", "SELECT 3", "XADD elsewhere 1 f v")
	output := s.run(s.args("import --values --dry-run"), 0, `would copy "s\x1b[2J" (entries: 3`, `list: 1 ("jobs")`, `set: 1 ("seen")`,
		"Values to copy: 1,", "db3: keys=1", "llen: calls=1", "sadd: calls=1")
	if strings.Contains(output, "xadd") || strings.Contains(output, "xinfo") || strings.Contains(output, "\x1b") {
		t.Fatalf("%q", output)
	}
	s.weir.Expect("DBSIZE", ":0")
	s.run([]string{"import", "redis://" + s.redisAddr + "/3", "--weir", "redis://" + s.weirAddr}, 0, `verified "elsewhere"`, "equal: 1")
}

func TestAddresses(t *testing.T) {
	s := newScene(t, "")
	redis, weir := "redis://"+s.redisAddr, "redis://"+s.weirAddr
	for _, command := range []string{"import", "export"} {
		s.run([]string{command, weir, "--weir", redis}, 1, "wrong way round")
		s.run([]string{command, redis, "--weir", redis}, 1, "the same server")
		s.run([]string{command, weir, "--weir", weir}, 1, "the same server")
	}
	s.configure(s.weirAddr, "")
	s.run([]string{"import", redis}, 0)
	s.configure(s.weirAddr, "users: [{name: a, password: '${UNSET}'}]")
	s.run([]string{"import", redis}, 0)

	s.newRedis("--cluster-enabled", "yes", "--cluster-port", strings.Split(testserver.FreeAddr(t), ":")[1])
	s.fails("import", "Redis Cluster")
	primary := strings.Split(strings.TrimPrefix(redis, "redis://"), ":")
	s.newRedis("--replicaof", primary[0], primary[1])
	s.fails("export", "read-only replica")
}

func TestPasswordsAreNeverShown(t *testing.T) {
	s := newScene(t, "users: [{name: root, password: weir-secret, admin: true}]")
	s.newRedis("--requirepass", "redis/secret")
	for login, status := range map[string]int{":redis%2Fsecret": 0, ":wrong-secret": 1, ":redis/secret": 1, "secret": 1, ":%secret": 1, ":1#secret": 1} {
		output := s.run([]string{"import", "redis://" + login + "@" + s.redisAddr, "--weir", "redis://root:weir-secret@" + s.weirAddr}, status)
		if strings.Contains(output, "secret") {
			t.Fatal(output)
		}
	}
	s.weirAddr = "root@" + s.weirAddr
	s.fails("import", "NOAUTH")
	s.env = []string{"REDIS_PASSWORD=redis/secret", "WEIR_PASSWORD=weir-secret"}
	s.succeeds("import")
	s.weirAddr, s.env = strings.TrimPrefix(s.weirAddr, "root@"), append(s.env, "WEIR_USER=root")
	s.succeeds("import")
}

func TestTheConfiguredListenerIsFoundAndTrusted(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 3)
	s.process.Stop()
	accesstest.NewAuthority(t).Write(s.dir)
	yaml := fmt.Sprintf("adapters: [{type: RESP, listen: %q, tls: {cert: cert.pem, key: key.pem}}]", testserver.FreeAddr(t))
	if err := os.WriteFile(filepath.Join(s.dir, "broker.yaml"), []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	testserver.Start(t, s.dir, s.binary, "serve").AwaitOutput("weir is ready")
	redis := "redis://" + s.redisAddr
	s.run([]string{"import", redis}, 0, `verified "s"`)
	s.run([]string{"import", redis, "--weir-ca", "ca.pem"}, 0, `verified "s"`)
	s.run([]string{"import", redis, "--weir-cert", "cert.pem"}, 1, "--weir-cert and --weir-key go together")
	s.run([]string{"import", redis, "--redis-ca", "ca.pem"}, 1, "need a rediss:// URL")
}
