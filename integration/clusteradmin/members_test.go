package clusteradmin

import (
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestTheCommandLineChangesMembers(t *testing.T) {
	t.Parallel()
	c := prepare(t, "", "admin")
	c.StartAll()
	first := c.Leader()
	second := c.Others(first)[0]
	succeeds(t, second, "publish orders item=tea", "")
	succeeds(t, second, "cluster status", "NODE ROLE ADDRESS BEHIND LAG STATE a ")
	succeeds(t, second, "cluster status --json", `"leader":"`+first.Name+`"`)
	succeeds(t, second, "__complete cluster remove "+first.Name, first.Name+" :4")

	fails(t, second, "cluster statsu", "unknown command")
	fails(t, second, "cluster transfer nobody", `no node "nobody"`)
	fails(t, second, "cluster remove \x1b[2J", `no node "\x1b[2J"`)
	fails(t, second, "cluster add d nowhere", "host and port")
	fails(t, second, "cluster add a "+first.Peer, "a member already")

	succeeds(t, first, "cluster transfer --json "+second.Name, `{"leader":"`+second.Name+`"}`)
	at(t, second, "").expect("GET /metrics", `weir_cluster_role{role="leader"} 1`)

	add := func(n *clustertest.Node) {
		t.Helper()
		n.Start()
		at(t, n, "").expect("GET /readyz", "503")
		at(t, n, "").await("GET /api/v1/cluster", "weir cluster add")
		succeeds(t, n, "cluster status", "is not serving in a cluster yet")
		succeeds(t, first, "cluster add "+n.Name+" "+n.Peer, "has joined as a learner")
		api := at(t, first, "")
		testserver.Eventually(t, "its vote", func() bool { return api.role(n.Name) == "follower" })
	}
	add(c.NewNode("d"))

	// The leader is removed through its own listener, and replaced.
	succeeds(t, second, "cluster remove "+second.Name, "Node "+second.Name+" has been removed.")
	second.Wait()
	second.Launch()
	second.AwaitOutput("has been removed")
	second.Wait()
	second.Wipe()
	add(second)
	succeeds(t, first, "cluster transfer "+second.Name, "Node "+second.Name+" is the leader.")
	succeeds(t, second, "tail orders --after 0 --count 1", "item=tea")
}
