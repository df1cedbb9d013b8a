package diagnosis

import (
	"fmt"
	"testing"
	"time"
)

type clusterView struct {
	Leader    string
	Previous  string `json:"previous_leader"`
	Since     int64  `json:"leader_since_ms"`
	Committed int64
	Members   []struct {
		Position *int64
		Lag      *int64 `json:"lag_batches"`
		LastSeen int64  `json:"last_seen_ms"`
	}
}

func TestKilledLeaderShowsItsLastPosition(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var nodes []*node
		for i := range byte(3) {
			nodes = append(nodes, w.start(i+1, fmt.Sprintf(`cluster: {node: n%d, secret: the secret of a test,
  peers: {n0: "127.0.0.1:7001", n1: "127.0.0.2:7001", n2: "127.0.0.3:7001"}}`, i)))
		}
		pass(5 * time.Second)
		for range 50 {
			nodes[0].do("XADD s * f v")
		}
		pass(time.Second)
		nodes[0].expect("")
		var before, after clusterView
		nodes[0].call("GET /api/v1/cluster", &before)
		old := int(before.Leader[1] - '0')
		killedAt := time.Now().UnixMilli()
		nodes[old].host.Kill()

		pass(5 * time.Second)
		survivor := nodes[(old+1)%3]
		survivor.call("GET /api/v1/cluster", &after)
		dead := after.Members[old]
		equal(t, []any{after.Previous, *dead.Position, *dead.Lag}, []any{before.Leader, before.Committed, after.Committed - before.Committed})
		if dead.LastSeen < killedAt-250 || dead.LastSeen > killedAt || after.Since < killedAt || *dead.Lag > 2 {
			t.Errorf("killed at %d: %+v", killedAt, after)
		}
		found := survivor.expect("", "warning node_unreachable "+before.Leader, "info leadership_moved "+after.Leader)
		contains(t, found[0].Cause, fmt.Sprint("last known position is batch ", before.Committed))
		equal(t, found[1].At, after.Since)
		leader := int(after.Leader[1] - '0')
		var metrics string
		nodes[leader].call("GET /metrics", &metrics)
		contains(t, metrics, fmt.Sprintf("weir_cluster_member_lag_batches{member=%q} %d\n", before.Leader, *dead.Lag))

		nodes[leader].host.Kill()
		pass(5 * time.Second)
		last, lost := 3-old-leader, []int{min(old, leader), max(old, leader)}
		nodes[last].expect("", fmt.Sprint("critical no_leader n", last), fmt.Sprint("warning node_unreachable n", lost[0]), fmt.Sprint("warning node_unreachable n", lost[1]))
	})
}
