package cluster

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// serveAlone runs a node's directory without a cluster, at the node's RESP address.
func serveAlone(t *testing.T, n *clustertest.Node) *testserver.Process {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(n.Dir, "broker.yaml"), []byte("adapters: [{type: resp, listen: '"+n.Addr("resp")+"'}]"), 0o600))
	return testserver.Start(t, n.Dir, testserver.Weir(t), "serve")
}

func TestSingleNodesDataBecomesAClustersAndASingleNodesAgain(t *testing.T) {
	t.Parallel()
	c := prepare(t, clustertest.Options{Adapters: withAdmin})
	founder, heir := c.Nodes[1], c.Nodes[2]
	must(t, os.CopyFS(founder.DataDir(), os.DirFS("../testdata/formats/2/data")))
	alone := serveAlone(t, founder)
	alone.AwaitOutput("weir is ready")
	questions := map[string]string{}
	for _, q := range []string{"XINFO STREAM saved:s FULL", "XINFO STREAM logged:s FULL", "WEIR.POLICY GET saved:ruled g", "XINFO STREAM logged:once FULL"} {
		questions[q] = ask(t, founder, q)
		if !strings.HasPrefix(questions[q], "[") {
			t.Fatalf("%s: %s", q, questions[q])
		}
	}
	expectSame := func() {
		t.Helper()
		for q, want := range questions {
			expect(t, heir, q, want)
		}
	}
	alone.Kill()

	c.StartAll()
	lead(t, c, heir)
	expectSame()
	ask(t, heir, "XADD added 1-0 f v")

	for _, n := range c.Nodes {
		n.Kill()
	}
	expectExit(t, serveAlone(t, heir), "belongs to a node of a cluster")
	must(t, os.Remove(filepath.Join(heir.DataDir(), "CLUSTER")))
	serveAlone(t, heir).AwaitOutput("weir is ready")
	expectSame()
	expect(t, heir, "XLEN added", ":1")
}

func TestNoClusterIsFoundedOnTwoNodesData(t *testing.T) {
	t.Parallel()
	c := prepare(t, clustertest.Options{})
	for _, n := range c.Nodes[1:] {
		must(t, os.CopyFS(n.DataDir(), os.DirFS("../testdata/formats/2/data")))
	}
	startEach(c.Nodes...)
	c.Nodes[0].Dial().Expect("XLEN saved:s", "-CLUSTERDOWN this node knows of no leader")
	c.Nodes[0].AwaitOutput("nodes b and c each have data")
}

// released has the data directories of a cluster. Once released it never changes.
const released = "../testdata/cluster"

var writeReleased = flag.Bool("format.write", false, "make "+released+" if it is missing")

func TestReleasedClusterOpens(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(released); os.IsNotExist(err) && *writeReleased {
		writeCluster(t)
	}
	c := prepare(t, clustertest.Options{Adapters: withAdmin})
	for _, n := range c.Nodes {
		must(t, os.CopyFS(n.DataDir(), os.DirFS(filepath.Join(released, n.Name))))
	}
	c.StartAll()
	for _, n := range c.Nodes {
		lead(t, c, n)
		expect(t, n, "XRANGE s - +", `[["1-0" ["f" "saved"]] ["2-0" ["f" "logged"]]]`)
		expect(t, n, "XPENDING s g", `[:1 "1-0" "1-0" [["ann" "1"]]]`)
	}
}

// writeCluster leaves checkpoints, several terms, changes of members, and a node that began from a copy.
func writeCluster(t *testing.T) {
	c := start(t, clustertest.Options{YAML: "memory: 64KiB", Adapters: withAdmin})
	a, b := c.Nodes[0], c.Nodes[1]
	for _, command := range []string{"XADD s 1-0 f saved", "XGROUP CREATE s g 0", "XREADGROUP GROUP g ann STREAMS s >", "XADD filler MAXLEN 0 * f " + strings.Repeat("x", 17<<10)} {
		ask(t, a, command)
	}
	awaitFile(t, b, "blocks", "saved")
	lead(t, c, b)
	replace(t, c, a)
	awaitVote(t, c, a)
	ask(t, b, "XADD s 2-0 f logged")
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		for _, lock := range []string{"LOCK", "CLUSTER.lock"} {
			must(t, os.Remove(filepath.Join(n.DataDir(), lock)))
		}
		must(t, os.CopyFS(filepath.Join(released, n.Name), os.DirFS(n.DataDir())))
	}
}
