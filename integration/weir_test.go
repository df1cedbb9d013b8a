// Package integration tests the built binary from outside, with real clients
// and real peers.
package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/peer"
	"github.com/weirmq/weir/internal/resptest"
)

var binaryDir string

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "weir-binary"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// build compiles weir, with the race detector if the tests have it.
var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "weir")
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
		// A race must fail the test even if the process is later killed.
		if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
			return "", err
		}
	}
	if output, err := exec.Command("go", append(args, "../cmd/weir")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

func binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// respOnly is a broker.yaml with one RESP port.
const respOnly = "adapters: [{type: resp, listen: \"127.0.0.1:0\"}]\n"

// weir is a running `weir serve`.
type weir struct {
	*peer.Process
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
	w.Process = peer.Start(w.t, w.dir, binary(w.t), "serve")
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
