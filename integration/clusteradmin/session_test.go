package clusteradmin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestASessionWorksOnEveryNodeAndOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	c := prepare(t, accesstest.Users, "admin")
	c.StartAll()
	leader := c.Leader()
	followers := c.Others(leader)
	logIn := func(n *clustertest.Node) (token string) {
		return at(t, n, "").open(`POST /api/v1/session {"user":"monitor","password":"` + accesstest.Password + `"}`).Cookies()[0].Value
	}
	call := func(n *clustertest.Node, token, line string) string {
		_, port, _ := strings.Cut(n.Addr("admin"), ":")
		return at(t, n, "").call(line, "X-Weir-Console", "1", "Cookie", "weir_session_"+port+"="+token)
	}
	await := func(n *clustertest.Node, token, line, want string) {
		testserver.Eventually(t, line+" to give "+want, func() bool { return strings.HasPrefix(call(n, token, line), want) })
	}

	kept, ended := logIn(followers[0]), logIn(leader)
	expectSlowKey(t, kept, leader.Secret)
	for _, n := range c.Nodes {
		await(n, kept, "GET /api/v1/status", "200")
		expectContains(t, call(n, kept, "GET /api/v1/backup"), "403")
	}
	expectContains(t, call(followers[0], ended, "DELETE /api/v1/session"), "200")
	await(followers[1], ended, "GET /metrics", "401") // which that node answers itself

	leader.Kill()
	for _, n := range followers {
		await(n, kept, "GET /api/v1/status", "200")
		expectContains(t, call(n, ended, "GET /api/v1/status"), "401")
	}

	followers[1].Kill()
	expectContains(t, call(followers[0], logIn(followers[0]), "GET /api/v1/cluster"), "200")
}

// expectSlowKey checks that testing a guess at the secret against the monitor's cookie takes an Argon2id.
func expectSlowKey(t *testing.T, token, secret string) {
	var s broker.Session
	text, _ := base64.RawURLEncoding.DecodeString(token)
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	mac := hmac.New(sha256.New, append(argon2.IDKey([]byte(secret), []byte("weir session 1"), 2, 19<<10, 1, 32), "\n1"...))
	fmt.Fprintf(mac, `weir session %d "monitor" %q ""`, s.Start, accesstest.Password)
	if !hmac.Equal(mac.Sum(nil), s.Signature) {
		t.Error("the cookie is signed with another key")
	}
}
