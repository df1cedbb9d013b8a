package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// What an operator does through the admin API. Each step is tried until its result shows,
// since leadership may move at any time.

var withAdmin = []string{"admin"}

var api = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

type member struct{ Name, Role string }

// roleOf returns a node's role as the leader has it, "" if it is no member, and false if the leader did not say.
func roleOf(leader, n *clustertest.Node) (string, bool) {
	response, err := api.Get("http://" + leader.Addr("admin") + "/api/v1/cluster")
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	var view struct{ Members []member }
	if json.NewDecoder(response.Body).Decode(&view) != nil || !slices.Contains(view.Members, member{leader.Name, "leader"}) {
		return "", false
	}
	if i := slices.IndexFunc(view.Members, func(m member) bool { return m.Name == n.Name }); i >= 0 {
		return view.Members[i].Role, true
	}
	return "", true
}

// operate posts an operation on n to the leader of the others until n's role is one of some.
func operate(t *testing.T, c *clustertest.Cluster, operation string, n *clustertest.Node, roles ...string) {
	t.Helper()
	body, voters := `{"name":"`+n.Name+`"}`, c.Others(n)
	if operation == "add" {
		body = `{"name":"` + n.Name + `","address":"` + n.Peer + `"}`
	} else if operation != "remove" {
		voters = c.Nodes
	}
	testserver.Eventually(t, operation+" of node "+n.Name, func() bool {
		leader := c.Leader(voters...)
		role, known := roleOf(leader, n)
		if !known || slices.Contains(roles, role) {
			return known
		}
		if response, err := api.Post("http://"+leader.Addr("admin")+"/api/v1/cluster/"+operation, "application/json", strings.NewReader(body)); err == nil {
			_ = response.Body.Close() // the role tells how it went
		}
		return false
	})
}

func lead(t *testing.T, c *clustertest.Cluster, n *clustertest.Node) {
	t.Helper()
	operate(t, c, "transfer", n, "leader")
}

// replace removes a follower, running or not, and adds an empty node of its name as a learner.
func replace(t *testing.T, c *clustertest.Cluster, n *clustertest.Node) {
	t.Helper()
	operate(t, c, "remove", n, "")
	n.Kill()
	n.Wipe()
	n.Start()
	operate(t, c, "add", n, "learner", "follower")
}

func awaitVote(t *testing.T, c *clustertest.Cluster, n *clustertest.Node) {
	t.Helper()
	testserver.Eventually(t, "node "+n.Name+" to vote", func() bool {
		role, _ := roleOf(c.Leader(), n)
		return role == "follower" || role == "leader"
	})
}

// post returns the body of the answer to an operation, once the cluster is ready to give one.
func post(t *testing.T, n *clustertest.Node, operation, body string) (reply string) {
	t.Helper()
	testserver.Eventually(t, "an answer to "+operation, func() bool {
		response, err := api.Post("http://"+n.Addr("admin")+"/api/v1/cluster/"+operation, "application/json", strings.NewReader(body))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		reply = string(text)
		return err == nil && response.StatusCode != http.StatusServiceUnavailable
	})
	return reply
}
