package cluster

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
)

func TestNodeWithAnotherSecretIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	leader := c.Leader()
	n := c.Others(leader)[0]
	n.Kill()
	n.Secret = "quite another long secret"
	n.Start()
	leader.AwaitOutput(`calls itself \"` + n.Name + `\" has another secret`)
	ask(t, leader, "XADD s 1-0 f confidential")
	n.Dial().Expect("XLEN s", "-CLUSTERDOWN this node knows of no leader")
	if found := filesWith(t, n, ".", "confidential"); len(found) > 0 {
		t.Fatalf("the entry has reached %v", found)
	}
}

func TestNodeOfAnotherClusterIsRefusedByName(t *testing.T) {
	t.Parallel()
	c, other := start(t, clustertest.Options{}), start(t, clustertest.Options{Names: []string{"c"}})
	ask(t, other.Nodes[0], "XADD foreign 1-0 f v")
	other.Nodes[0].Stop()
	n := c.Nodes[2]
	n.Kill()
	n.Wipe()
	must(t, os.CopyFS(n.DataDir(), os.DirFS(other.Nodes[0].DataDir())))
	n.Start()
	for _, witness := range c.Nodes {
		witness.AwaitOutput(`and node \"c\" to cluster`)
	}
	expect(t, c.Nodes[0], "EXISTS foreign", ":0")
}

func TestNothingBetweenNodesIsInTheClear(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var wire []byte
	c := start(t, clustertest.Options{Overhear: func(p []byte) {
		mu.Lock()
		defer mu.Unlock()
		wire = append(wire, p...)
	}})
	value := strings.Repeat("confidential", 1000)
	ask(t, c.Others(c.Leader())[0], "XADD s * f "+value)
	mu.Lock()
	defer mu.Unlock()
	if len(wire) < 2*len(value) {
		t.Fatalf("only %d bytes were overheard, and the entry has gone to the leader and to a follower", len(wire))
	}
	for _, text := range []string{"confidential", "XADD", c.Nodes[0].Secret, `"node"`} {
		if bytes.Contains(wire, []byte(text)) {
			t.Errorf("%q was overheard", text)
		}
	}
}
