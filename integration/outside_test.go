package integration

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// TestOutsideModule makes testdata/outside a module of its own, which can use
// only what Weir exports.
func TestOutsideModule(t *testing.T) {
	testserver.Weir(t) // puts Weir's dependencies in the module cache
	root, err := filepath.Abs("..")
	must(t, err)
	module := program{dir: t.TempDir(), env: []string{"GOPROXY=off", "GOWORK=off"}}
	must(t, os.CopyFS(module.dir, os.DirFS("testdata/outside")))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(module.dir, name), text, 0o600))
	}
	module.succeed(t, "go", "mod", "edit", "-module=example.com/outside",
		"-require=github.com/weirmq/weir@v0.0.0", "-replace=github.com/weirmq/weir="+root)
	info, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))

	t.Run("passes its own tests", func(t *testing.T) {
		expectContains(t, module.succeed(t, "go", "test", race, "-v", "."), "--- PASS: TestContract ", "--- PASS: TestEmbedded ", "--- PASS: TestRights ")
	})
	t.Run("builds a weir with its adapter", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "weir")
		module.succeed(t, "go", "build", race, "-buildvcs=false", "-o", path)
		shareWithRESP(t, path)
	})
}

func shareWithRESP(t *testing.T, path string) {
	w := &weir{t: t, dir: folderWith(t, bothListeners+"  - {type: lines, listen: \"127.0.0.1:0\"}\nstreams: {s: {groups: {g: }}}\n")}
	expectRefusal(t, w.dir, []string{"check"}, `got "lines"`)
	w.Process = testserver.Start(t, w.dir, path, "serve")
	w.AwaitOutput("weir is ready")

	conn, err := net.Dial("tcp", w.addr("lines"))
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	lines, resp := bufio.NewScanner(conn), w.dial()
	next := func() string {
		lines.Scan()
		must(t, lines.Err())
		return lines.Text()
	}
	ask := func(request string) string {
		_, err := fmt.Fprintln(conn, request)
		must(t, err)
		return next()
	}

	added := ask(`ADD s "from lines"`)
	entry := resp.Do("XREADGROUP", "GROUP", "g", "a", "STREAMS", "s", ">").Items[0].Items[1].Items[0]
	expectEqual(t, "the reply to ADD", added, "OK "+entry.Items[0].Text)
	expectEqual(t, "what RESP read", entry.Items[1].String(), `["data" "from lines"]`)

	expectEqual(t, "the reply to JOIN", ask("JOIN s g"), "OK")
	id := resp.Do("XADD", "s", "*", "data", "from RESP").Text
	expectEqual(t, "the delivery", next(), "JOB "+id+` "from RESP"`)
	expectEqual(t, "the reply to ACK", ask("ACK "+id), "OK")
	resp.Expect("XACK s g "+id, ":0")
	resp.Expect("XACK s g "+entry.Items[0].Text, ":1")
	stopCleanly(t, w)
}
