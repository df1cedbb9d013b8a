// Package cluster tests clusters of real processes from outside.
package cluster

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		serveOnFragileDisk()
	}
	// The tests mostly wait for elections, so more run at once than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// prepare returns a cluster of the built binary that has not been started.
func prepare(t testing.TB, opts clustertest.Options) *clustertest.Cluster {
	t.Helper()
	opts.Binary = testserver.Weir(t)
	return clustertest.New(t, opts)
}

func start(t testing.TB, opts clustertest.Options) *clustertest.Cluster {
	t.Helper()
	c := prepare(t, opts)
	c.StartAll()
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ask sends a command until it is answered, since a busy machine can cause an election.
func ask(t *testing.T, n *clustertest.Node, command string) (reply string) {
	t.Helper()
	testserver.Eventually(t, "node "+n.Name+" to answer", func() bool {
		r := n.Dial()
		defer r.Close()
		r.Send(strings.Fields(command)...)
		value, err := r.Next()
		reply = value.String()
		return err == nil && !strings.HasPrefix(reply, "-CLUSTERDOWN")
	})
	return reply
}

func expect(t *testing.T, n *clustertest.Node, command, want string) {
	t.Helper()
	if got := ask(t, n, command); got != want {
		t.Fatalf("%s at node %s: got %.500s, want %s", command, n.Name, got, want)
	}
}

// expectExit waits for a node's process to fail, and to have said why.
func expectExit(t *testing.T, p *testserver.Process, wants ...string) {
	t.Helper()
	status := p.Wait()
	for _, want := range wants {
		if status != 1 || !strings.Contains(p.Output(), want) {
			t.Fatalf("got status %d, want 1 and %q", status, want)
		}
	}
}

// filesWith returns the files below a folder of a node's data that contain text.
func filesWith(t *testing.T, n *clustertest.Node, folder, text string) (paths []string) {
	t.Helper()
	must(t, filepath.WalkDir(filepath.Join(n.DataDir(), folder), func(path string, _ fs.DirEntry, _ error) error {
		// A running node may just have removed it.
		if content, err := os.ReadFile(path); err == nil && bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}
