package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestEveryNodeServesBeforeAndAfterTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	for _, n := range c.Nodes {
		ask(t, n, "XADD s IDMP p "+n.Name+" * from "+n.Name)
	}
	c.Leader().Kill()
	expect(t, c.Leader(), "XLEN s", ":3")
	c.StartAll()
	for _, n := range c.Nodes {
		expect(t, n, "XLEN s", ":3")
	}
}

func TestDeposedLeaderForgetsWhatWasNeverCommitted(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"runs on", "is killed"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			c := start(t, clustertest.Options{YAML: "memory: 16KiB\nstreams: {s: {groups: {g: }}}", Adapters: withAdmin})
			old := c.Leader()
			r := old.Dial()
			r.Expect("XADD s 1-0 f first", `"1-0"`)
			r.Expect("XADD kept 1-0 f v", `"1-0"`)
			r.Expect("XREADGROUP GROUP g ann STREAMS s >", `[["s" [["1-0" ["f" "first"]]]]]`)

			// The entry is large enough to call for a checkpoint, which must not take it in.
			c.Isolate(old)
			r.SendRaw("XADD s 9-0 f " + strings.Repeat("ghost", 2000) + "\r\nXACK s g 1-0\r\nDEL kept\r\nXREADGROUP GROUP g bob STREAMS s >\r\n")
			if reply, err := r.Next(); err == nil {
				t.Fatalf("a leader that was cut off answered %.100s", reply)
			}
			if len(filesWith(t, old, "log", "ghostghost")) == 0 {
				t.Fatal("the leader was not ahead of the others")
			}
			if ending == "is killed" {
				old.Kill()
			}
			c.Leader(c.Others(old)...).Dial().Expect("XADD s 2-0 f second", `"2-0"`)

			c.Mend()
			startEach(old)
			lead(t, c, old)
			expect(t, old, "XRANGE s - +", `[["1-0" ["f" "first"]] ["2-0" ["f" "second"]]]`)
			expect(t, old, "XPENDING s g", `[:1 "1-0" "1-0" [["ann" "1"]]]`)
			expect(t, old, "XLEN kept", ":1")
			expect(t, old, "XREADGROUP GROUP g cy STREAMS s >", `[["s" [["2-0" ["f" "second"]]]]]`)
			if strings.Contains(old.Output(), "committed entries") {
				t.Fatal("replacing entries that were never committed raised an alarm")
			}
			if found := filesWith(t, old, ".", "ghostghost"); len(found) > 0 {
				t.Fatalf("the entry that was never committed is in %v", found)
			}
		})
	}
}

func TestMinorityRefuses(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	last := c.Leader()
	r := last.Dial()
	r.Expect("XADD s 1-0 f v", `"1-0"`)
	for _, n := range c.Others(last) {
		n.Kill()
	}
	r.Send("XLEN", "s")
	if reply, err := r.Next(); err == nil {
		t.Fatalf("a leader without followers answered %s", reply)
	}
	last.Kill()
	last.Start()
	last.Dial().Expect("XLEN s", "-CLUSTERDOWN this node knows of no leader")
	c.Others(last)[0].Start()
	expect(t, last, "XLEN s", ":1")
}

func TestSIGTERMHandsLeadershipOverFirst(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	old := c.Leader()
	ask(t, old, "XADD s * f v") // so that a follower has all that it needs to lead
	term := old.Term()
	if status := old.Stop(); status != 0 || old.Term() <= term {
		t.Fatalf("the leader of term %d exited with status %d, and last knew of a leader in term %d", term, status, old.Term())
	}
}

func TestNodeThatIsFarBehindIsSentACopyWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	c := startFragile(t, clustertest.Options{YAML: "memory: 16KiB", Adapters: withAdmin})
	behind := c.Others(c.Leader())[0]
	l := startLoad(t, newHistory(1), "timeline", 1, c.Others(behind))
	behind.Kill()
	ask(t, c.Leader(), "XADD missed 1-0 f marker")
	testserver.Eventually(t, "the others to drop the log that the node lacks", func() bool {
		ask(t, c.Leader(), "XADD filler * f "+strings.Repeat("x", 2<<10))
		return !slices.ContainsFunc(c.Others(behind), func(n *clustertest.Node) bool { return len(filesWith(t, n, "log", "marker")) > 0 })
	})
	behind.Start()
	behind.AwaitOutput("installed a copy")
	l.await(10)
	lead(t, c, behind)
	l.await(10)
	l.stop()
	l.verify(behind)
	expect(t, behind, "XRANGE missed - +", `[["1-0" ["f" "marker"]]]`)
}
