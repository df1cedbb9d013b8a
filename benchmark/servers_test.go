//go:build linux

package benchmark

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// server is one process, or the three of a cluster.
type server struct {
	processes []*testserver.Process
	addrs     map[string]string // by protocol
	// dir and restart are set for a single Weir.
	dir     string
	restart func()
}

var listening = regexp.MustCompile(`(?m)^(\w+) +listening on (\S+)$`)

// weir has its defaults but for one more line of broker.yaml.
func weir(line string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		s := &server{addrs: map[string]string{}, dir: t.TempDir()}
		must(t, os.WriteFile(filepath.Join(s.dir, "broker.yaml"), []byte(weirConfig(line)), 0o600))
		s.restart = func() {
			p := testserver.Start(t, s.dir, weirBinary(t), "serve")
			p.AwaitOutput("weir is ready")
			for _, match := range listening.FindAllStringSubmatch(p.Output(), -1) {
				s.addrs[match[1]] = match[2]
			}
			s.processes = []*testserver.Process{p}
		}
		s.restart()
		return s
	}
}

func weirConfig(line string) string {
	yaml := line + "\nadapters:\n"
	for _, typ := range []string{"resp", "websocket", "mqtt", "nats"} {
		yaml += "  - {type: " + typ + ", listen: \"127.0.0.1:0\"}\n"
	}
	return yaml
}

func redis(fsync string) func(testing.TB) *server  { return appendOnly("redis-server", fsync) }
func valkey(fsync string) func(testing.TB) *server { return appendOnly("valkey-server", fsync) }

func appendOnly(program, fsync string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		addr := testserver.FreeAddr(t)
		host, port, _ := net.SplitHostPort(addr)
		p := testserver.Start(t, t.TempDir(), testserver.Program(t, program),
			"--bind", host, "--port", port, "--save", "", "--appendonly", "yes", "--appendfsync", fsync)
		p.AwaitOutput("Ready to accept connections")
		t.Cleanup(func() { p.Stop() }) // which also ends a child that is rewriting its log
		return &server{processes: []*testserver.Process{p}, addrs: map[string]string{"resp": addr}}
	}
}

func mosquitto(t testing.TB) *server {
	m := testserver.StartMosquitto(t, "persistence false")
	return &server{processes: []*testserver.Process{m.Process}, addrs: map[string]string{"mqtt": m.Addr}}
}

func jetStream(setting string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		n := startNATS(t, "jetstream {"+setting+"}")
		return &server{processes: []*testserver.Process{n.Process}, addrs: map[string]string{"nats": n.Addr}}
	}
}

func startNATS(t testing.TB, conf string) *testserver.NATS {
	path := filepath.Join(t.TempDir(), "nats.conf")
	must(t, os.WriteFile(path, []byte(conf+"\n"), 0o600))
	return testserver.StartNATS(t, "--config", path)
}

// jetStreamCluster has all three addresses. natsPublish finds its stream's leader among them.
func jetStreamCluster(setting string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		routes := []string{testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)}
		s := &server{addrs: map[string]string{}}
		for i, route := range routes {
			name := fmt.Sprint("n", i)
			n := startNATS(t, fmt.Sprintf("server_name: %s\njetstream {%s}\ncluster {name: c, listen: %q, routes: [nats://%s]}",
				name, setting, route, strings.Join(routes, ", nats://")))
			s.processes, s.addrs["nats"], s.addrs[name] = append(s.processes, n.Process), n.Addr, n.Addr
		}
		s.processes[0].AwaitOutput("metadata leader")
		return s
	}
}

// weirCluster has the leader's addresses.
func weirCluster(t testing.TB) *server {
	c := clustertest.Start(t, clustertest.Options{Binary: weirBinary(t), Adapters: []string{"resp", "nats"}, Direct: true})
	s := &server{addrs: map[string]string{"nats": c.Leader().Addr("nats"), "resp": c.Leader().Addr("resp")}}
	for _, n := range c.Nodes {
		s.processes = append(s.processes, n.Process)
	}
	return s
}
