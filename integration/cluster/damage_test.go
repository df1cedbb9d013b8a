package cluster

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// spoil changes one bit of text, in place, in the first file below folder that has it.
func spoil(t *testing.T, n *clustertest.Node, folder, text string) {
	t.Helper()
	path := filesWith(t, n, folder, text)[0]
	content, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{text[0] ^ 1}, int64(bytes.Index(content, []byte(text))))
	must(t, err)
}

func awaitFile(t *testing.T, n *clustertest.Node, folder, text string) {
	t.Helper()
	testserver.Eventually(t, "node "+n.Name+" to have "+text+" in "+folder, func() bool { return len(filesWith(t, n, folder, text)) > 0 })
}

func TestNodeWithADamagedLogDoesNotStartAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{Adapters: withAdmin})
	n := c.Others(c.Leader())[0]
	ask(t, n, "XADD s 1-0 f precious")
	ask(t, n, "XADD s 2-0 f later")
	awaitFile(t, n, "log", "later")
	n.Stop()
	spoil(t, n, "log", "precious")
	n.Launch()
	expectExit(t, n.Process, "do not repair it but replace it")
	expectExit(t, testserver.Start(t, n.Dir, testserver.Weir(t), "repair", "--yes", "data"), "belongs to a node of a cluster")

	replace(t, c, n)
	lead(t, c, n)
	expect(t, n, "XRANGE s - +", `[["1-0" ["f" "precious"]] ["2-0" ["f" "later"]]]`)
}

func TestLeaderWithADamagedBlockStopsRatherThanCopyIt(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{YAML: "memory: 16KiB", Adapters: withAdmin})
	old := c.Leader()
	ask(t, old, "XADD s 1-0 f precious")
	testserver.Eventually(t, "a checkpoint", func() bool {
		ask(t, old, "XADD filler * f "+strings.Repeat("x", 2<<10))
		return len(filesWith(t, old, "blocks", "precious")) > 0
	})
	spoil(t, old, "blocks", "precious")

	added := c.NewNode("d")
	added.Start()
	operate(t, c, "add", added, "learner", "follower")
	expectExit(t, old.Process, "do not repair it but replace it")
	old.Launch()
	expectExit(t, old.Process, "do not repair it but replace it")

	lead(t, c, added)
	expect(t, added, "XRANGE s - +", `[["1-0" ["f" "precious"]]]`)
}

func TestEmptiedNodeDoesNotMakeAMajority(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	leader := c.Leader()
	emptied, behind := c.Others(leader)[0], c.Others(leader)[1]
	behind.Kill()
	ask(t, leader, "XADD s 1-0 f v")
	leader.Kill()
	emptied.Kill()

	// Neither of these has the entry.
	emptied.Wipe()
	startEach(emptied, behind)
	behind.AwaitOutput("no longer has the data that it had as a member")
	behind.Dial().Expect("XLEN s", "-CLUSTERDOWN this node knows of no leader")
	leader.Start()
	expect(t, behind, "XLEN s", ":1")
}

func TestNodeWithAnOldCopyOfItsDirectoryStopsForGood(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	leader := c.Leader()
	n, other, saved := c.Others(leader)[0], c.Others(leader)[1], t.TempDir()
	n.Kill()
	must(t, os.CopyFS(saved, os.DirFS(n.DataDir())))
	n.Start()
	// The leader can answer only once this node has acknowledged the entry.
	c.Cut(leader, other)
	ask(t, leader, "XADD s 1-0 f v")
	c.Mend()

	n.Kill()
	n.Wipe()
	must(t, os.CopyFS(n.DataDir(), os.DirFS(saved)))
	for range 2 {
		n.Launch()
		expectExit(t, n.Process, "has lost entries that it had told the leader were synced")
	}
	expect(t, other, "XLEN s", ":1")
}
