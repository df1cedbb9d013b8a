// Package console tests the web console in headless Chromium, against the built binary.
package console

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// listeners starts a broker.yaml. More adapters may follow it.
const listeners = `
sync: 1s
adapters:
  - {type: admin, listen: "127.0.0.1:0"}
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: "127.0.0.1:0"}
  - {type: mqtt, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
`

// weir is a running `weir serve`, with a RESP connection to it.
type weir struct {
	*testserver.Process
	t    *testing.T
	dir  string
	conn *resptest.Conn
}

func startWeir(t *testing.T, yaml string) *weir {
	t.Helper()
	w := &weir{t: t, dir: t.TempDir()}
	w.start(yaml)
	return w
}

func (w *weir) start(yaml string) {
	w.t.Helper()
	// Listing the console's files tells the test cache that the result depends on them.
	must(w.t, filepath.WalkDir("../../adapters/admin", func(_ string, _ fs.DirEntry, err error) error { return err }))
	must(w.t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(yaml), 0o600))
	w.Process = testserver.Start(w.t, w.dir, testserver.Weir(w.t), "serve")
	w.AwaitOutput("weir is ready")
	w.conn = resptest.Dial(w.t, w.addr("resp"))
}

func (w *weir) addr(adapter string) string {
	w.t.Helper()
	match := regexp.MustCompile(`(?m)^` + adapter + ` +listening on (\S+)`).FindStringSubmatch(w.Output())
	if match == nil {
		w.t.Fatalf("no %s adapter is listening", adapter)
	}
	return match[1]
}

// do runs a command that must succeed.
func (w *weir) do(args ...string) resptest.Value {
	w.t.Helper()
	reply := w.conn.Do(args...)
	if reply.Kind == '-' {
		w.t.Fatalf("%.60q: %s", args, reply)
	}
	return reply
}

// repeat pipelines the commands for 1 to n.
func (w *weir) repeat(n int, command func(i string) []string) {
	w.t.Helper()
	var wire []byte
	for i := range n {
		wire = resptest.Encode(wire, command(strconv.Itoa(i+1))...)
	}
	w.conn.SendRaw(string(wire))
	for range n {
		if reply := w.conn.Receive(); reply.Kind == '-' {
			w.t.Fatal(reply)
		}
	}
}

// take reads up to n entries as a member, and returns their IDs.
func (w *weir) take(stream, group, member string, n int) (ids []string) {
	w.t.Helper()
	for _, read := range w.do("XREADGROUP", "GROUP", group, member, "COUNT", strconv.Itoa(n), "STREAMS", stream, ">").Items {
		for _, entry := range read.Items[1].Items {
			ids = append(ids, entry.Items[0].Text)
		}
	}
	return ids
}

// giveUp makes dead letters of a group's next n entries.
func (w *weir) giveUp(stream, group string, n int, reason string) {
	w.t.Helper()
	command := append([]string{"WEIR.TERM", stream, group, "worker"}, w.take(stream, group, "worker", n)...)
	w.do(append(command, "REASON", reason)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
