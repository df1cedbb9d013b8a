package clusteradmin

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/clustertest"
)

const stream = "/api/v1/streams/s"

func TestAFollowerPassesRequestsOnForTheirUser(t *testing.T) {
	t.Parallel()
	c := prepare(t, accesstest.Users, `admin origins: ["https://shop.example"]`)
	c.StartAll()
	leader := c.Leader()
	follower := c.Others(leader)[0]
	as := func(user string) caller { return at(t, follower, user+":"+accesstest.Password+"@") }
	admin, reader := as("admin"), as("reader")

	stranger := at(t, follower, "")
	stranger.await("GET /readyz", "200 OK ready") // it may still be installing its first copy of the data
	for _, path := range []string{"/api/v1/whoami", "/metrics", "/api/v1/cluster", stream} {
		stranger.expect("GET "+path, "401", "no_auth")
	}
	for _, line := range []string{"GET /metrics", "GET /api/v1/cluster", "POST /api/v1/cluster/transfer", "DELETE " + stream} {
		reader.expect(line, "403", "no_perm")
	}
	reader.base = admin.base // on the same connections
	reader.expect("GET /api/v1/whoami", `"user":"admin"`, `"clustered":true`)
	reader.base = as("reader").base
	reader.expect("GET /api/v1/whoami", `"user":"reader"`)

	admin.expect("PUT "+stream+"/groups/g", "200")
	tail := bufio.NewReader(reader.open("GET " + stream + "/tail?after=0").Body)
	large := strings.Repeat("x", 300<<10) // far more than a stranger may send
	expectContains(t, as("writer").call("POST "+stream+`/entries {"fields":{"f":"`+large+`"}}`, "Expect", "100-continue"), "200")
	for _, want := range []string{`"after"`, large} {
		line, err := tail.ReadString('\n')
		must(t, err)
		expectContains(t, line, want)
	}
	admin.expect("POST "+stream+"/groups/g/fetch", large)
	admin.expect("POST "+stream+"/groups/g/ack "+strings.Repeat(" ", 2<<20), "413")
	admin.expect("GET "+stream+"/entries?count=1;x", "400", "malformed")
	admin.expect("PUT /api/v1/streams/a%2Fb%25/groups/%2E%2E", "200")
	admin.expect("GET /api/v1/streams?match=a*", `"name":"a/b%"`)
	admin.expect("POST /api/v1/cluster/add {}", "400", `\"name\" is missing`)

	header := admin.open("GET "+stream, "Origin", "https://shop.example").Header
	if len(header["Access-Control-Allow-Origin"]) != 1 || len(header["Content-Security-Policy"]) != 1 {
		t.Errorf("got the headers %v", header)
	}
	expectContains(t, admin.call("GET "+stream, "Origin", "https://other.example"), "403", "bad_origin")

	restored := filepath.Join(t.TempDir(), "data")
	restore := exec.Command(c.Nodes[0].Binary(), "restore", "-", restored)
	restore.Stdin = admin.open("GET /api/v1/backup").Body
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	if code := follower.Stop(); code != 0 {
		t.Errorf("with a tail open, the follower exited with %d", code)
	}
	if rest, err := io.ReadAll(tail); err == nil {
		t.Errorf("the tail ended as if it were whole, with %q", rest)
	}
}

func TestTheLeaderKnowsAFollowersClientByItsCertificate(t *testing.T) {
	t.Parallel()
	c := prepare(t, "users: [{name: ops, certificate: ops, admin: true}, {name: app, certificate: app}]",
		"admin tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}")
	authorities := map[*clustertest.Node]*accesstest.Authority{}
	for _, n := range c.Nodes {
		authorities[n] = accesstest.NewAuthority(t)
		authorities[n].Write(n.Dir)
	}
	c.StartAll()
	for n, authority := range authorities {
		for name, want := range map[string]string{"ops": "200", "app": "403", "unknown": "401"} {
			client := caller{t, "https://" + n.Addr("admin"), &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(authority.Issue(name))}}}
			client.expect("GET /api/v1/status", want)
			client.expect("GET /readyz", "200 OK ready")
		}
	}
}

func TestEachNodeReportsOnItselfAsTheOthersDie(t *testing.T) {
	t.Parallel()
	c := prepare(t, "", "admin")
	c.StartAll()
	leader := c.Leader()
	survivor, lost := c.Others(leader)[0], c.Others(leader)[1]
	first, last := at(t, leader, ""), at(t, survivor, "")
	last.expect("POST "+stream+`/entries {"fields":{"f":"v"}}`, "200")
	member := `{member="` + lost.Name + `"} `
	first.await("GET /metrics", "weir_cluster_member_lag_batches"+member+"0\n")
	first.expect("GET /metrics", `weir_cluster_role{role="leader"} 1`, "weir_cluster_member_reachable"+member+"1", "weir_streams 1")
	metrics := last.call("GET /metrics")
	expectContains(t, metrics, `weir_cluster_role{role="follower"} 1`, "weir_cluster_has_leader 1", "weir_cluster_applied_index", "weir_disk_free_bytes")
	if strings.Contains(metrics, "weir_streams") || strings.Contains(metrics, "weir_cluster_member_") {
		t.Errorf("a follower has the leader's metrics:\n%s", metrics)
	}

	lost.Kill()
	last.expect("POST "+stream+`/entries {"fields":{"f":"v"}}`, "200")
	first.await("GET /metrics", "weir_cluster_member_reachable"+member+"0")
	if metrics = first.call("GET /metrics"); strings.Contains(metrics, "weir_cluster_member_lag_seconds"+member+"0\n") {
		t.Errorf("a dead node has no lag:\n%s", metrics)
	}
	succeeds(t, survivor, "cluster status", lost.Name+" follower "+lost.Peer+" 1 ")
	fails(t, survivor, "cluster remove "+survivor.Name, "the cluster would stop")

	leader.Kill()
	last.expect("GET /readyz", "503", "leaderless")
	last.expect("GET /api/v1/cluster", "200", `"node":"`+survivor.Name+`"`)
	last.expect("GET "+stream, "503", "no leader")
	last.expect("GET /healthz", "200")
	last.expect("GET /", "200", "<title>Weir")
	last.expect("GET /metrics", "weir_cluster_has_leader 0")
	succeeds(t, survivor, "cluster status", "has no leader that node "+survivor.Name+" knows of")

	lost.Start()
	last.await("GET /readyz", "200 OK ready")
	last.expect("GET "+stream, `"length":2`)
}

func TestANodeWhosePortIsTakenDoesNotStart(t *testing.T) {
	t.Parallel()
	for _, adapter := range []string{"admin", "sentinel"} {
		n := prepare(t, "", adapter).Nodes[0]
		taken, err := net.Listen("tcp", n.Addr(adapter))
		must(t, err)
		n.Launch()
		n.AwaitOutput("already in use")
		n.Wait()
		must(t, taken.Close())
	}
}
