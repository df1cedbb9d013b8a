package clusterclients

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// leadInTurn moves leadership to each node, and calls check while it leads.
func leadInTurn(t *testing.T, c *clustertest.Cluster, check func(leader *clustertest.Node)) {
	t.Helper()
	for _, n := range append(c.Others(c.Leader()), c.Leader()) {
		testserver.Eventually(t, "node "+n.Name+" to lead", func() bool {
			if n.Exited() {
				t.Fatalf("node %s has stopped", n.Name)
			}
			return transfer(c.Leader(), n) && c.Leader() == n
		})
		check(n)
	}
}

func TestHalfRotatedFilesStopNoNodeWhenLeadershipMoves(t *testing.T) {
	const secure = " tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}"
	const everything = "resp nats websocket mqtt"
	c := prepare(t, "", "admin", "resp"+secure, "mqtt"+secure, "nats"+secure, "websocket"+secure)
	remote := testserver.FreeAddr(t)
	c.Bridges = []string{
		`{type: mqtt-bridge, name: m, url: "mqtts://` + remote + `", tls: {ca: ca.pem, cert: cert.pem, key: key.pem}, in: [{topic: a/#, stream: a}]}`,
		`{type: nats-bridge, name: n, url: "tls://` + remote + `", tls: {ca: ca.pem}, credentials: user.creds, in: [{subject: b.>, stream: b}]}`,
	}
	user, err := nkeys.CreateUser()
	must(t, err)
	seed, err := user.Seed()
	must(t, err)
	credentials := "-----BEGIN NATS USER JWT-----\neyJ0.e30.c2ln\n------END NATS USER JWT------\n-----BEGIN USER NKEY SEED-----\n" + string(seed) + "\n------END USER NKEY SEED------\n"
	old, next, staged := accesstest.NewAuthority(t), accesstest.NewAuthority(t), t.TempDir()
	next.Write(staged)
	for _, n := range c.Nodes {
		old.Write(n.Dir)
		must(t, os.WriteFile(filepath.Join(n.Dir, "user.creds"), []byte(credentials), 0o600))
	}
	c.StartAll()
	admitting := func(authority *accesstest.Authority) func(*clustertest.Node) {
		return func(leader *clustertest.Node) {
			if got := admitted(t, leader, authority.Client(authority.Issue("device"))); got != everything {
				t.Fatalf("node %s serves %q, want %q", leader.Name, got, everything)
			}
			expectContains(t, get(t, leader, "/api/v1/bridges"), "mqtt-bridge")
			expectContains(t, get(t, leader, "/api/v1/bridges"), "nats-bridge")
		}
	}

	certificate, err := os.ReadFile(filepath.Join(staged, "cert.pem"))
	must(t, err)
	for _, n := range c.Nodes {
		must(t, os.WriteFile(filepath.Join(n.Dir, "cert.pem"), certificate, 0o600))
		must(t, os.Remove(filepath.Join(n.Dir, "ca.pem")))
		must(t, os.Truncate(filepath.Join(n.Dir, "user.creds"), 0))
		n.Signal(syscall.SIGHUP)
		n.AwaitOutput("was not reloaded")
	}
	leadInTurn(t, c, admitting(old))

	for _, n := range c.Nodes {
		next.Write(n.Dir)
		must(t, os.WriteFile(filepath.Join(n.Dir, "user.creds"), []byte(credentials), 0o600))
		reload(t, n, "", "")
		must(t, os.Remove(filepath.Join(n.Dir, "key.pem")))
	}
	leadInTurn(t, c, admitting(next))
}

func TestRollingOutStreamsThatConflictWithAClientsStopsNoNode(t *testing.T) {
	c := prepare(t, "", "admin", "nats")
	c.StartAll()
	published := 0
	publish := func(leader *clustertest.Node) {
		t.Helper()
		get(t, leader, "/api/v1/streams")
		nc, err := nats.Connect(leader.Addr("nats"))
		must(t, err)
		defer nc.Close()
		js, err := jetstream.New(nc)
		must(t, err)
		if published == 0 {
			_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.>"}})
			must(t, err)
		}
		ack, err := js.Publish(t.Context(), "jobs.new", []byte("a job"))
		must(t, err)
		if published++; ack.Stream != "JOBS" {
			t.Fatalf("the job went to %s", ack.Stream)
		}
		leader.Dial().Expect("XLEN JOBS", fmt.Sprint(":", published))
	}
	publish(c.Leader())
	for _, n := range c.Nodes {
		n.Stop()
		n.YAML = "streams: {orders: {subjects: [jobs.>]}, audit: {groups: {g: }}}"
		n.Start()
		publish(c.Leader())
	}
	leadInTurn(t, c, func(leader *clustertest.Node) {
		publish(leader)
		leader.Dial().Expect("XPENDING audit g", "[:0 $-1 $-1 *-1]")
		expectContains(t, leader.Output(), "jobs.>")
	})
}
