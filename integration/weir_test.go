// Package integration tests the built binary from outside, with real clients
// and real peers.
package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// respOnly is a broker.yaml with one RESP port.
const respOnly = "adapters: [{type: resp, listen: \"127.0.0.1:0\"}]\n"

// weir is a running `weir serve`.
type weir struct {
	*testserver.Process
	t   testing.TB
	dir string
}

// startWeir serves a broker.yaml from a new folder.
func startWeir(t testing.TB, yaml string) *weir {
	t.Helper()
	w := &weir{t: t, dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	w.start()
	return w
}

// start serves from the same folder again. A listener on port 0 gets another port.
func (w *weir) start() {
	w.t.Helper()
	w.Process = testserver.Start(w.t, w.dir, testserver.Weir(w.t), "serve")
	w.AwaitOutput("weir is ready")
}

// addr returns where the first adapter of a type listens.
func (w *weir) addr(adapter string) string {
	w.t.Helper()
	match := regexp.MustCompile(`(?m)^` + adapter + ` +listening on (\S+)$`).FindStringSubmatch(w.Output())
	if match == nil {
		w.t.Fatalf("no %s adapter is listening", adapter)
	}
	return match[1]
}

func (w *weir) dial() *resptest.Conn {
	w.t.Helper()
	return resptest.Dial(w.t, w.addr("resp"))
}

// infoNumber returns one of the figures in INFO.
func infoNumber(t testing.TB, c *resptest.Conn, name string) int64 {
	t.Helper()
	_, rest, _ := strings.Cut(c.Do("INFO").Text, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		t.Fatalf("%s in INFO: %v", name, err)
	}
	return n
}
