package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/peer"
)

const ready = "weir is ready"

// weir is the built program, with a folder of its own on a real file system.
type weir struct {
	*peer.Process
	t           *testing.T
	binary, dir string
}

// buildWeir uses the race detector if the tests have it.
func buildWeir(t *testing.T) *weir {
	w := &weir{t: t, binary: filepath.Join(t.TempDir(), "weir"), dir: scratch(t)}
	args := []string{"build", "-o", w.binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "../../cmd/weir")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return w
}

// start does not wait for recovery.
func (w *weir) start(memory int64) {
	must(w.t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), settings{memory: memory, sync: "always"}.yaml(), 0o600))
	w.Process = peer.Start(w.t, w.dir, w.binary, "serve")
}

// addr waits for recovery.
func (w *weir) addr() string {
	w.AwaitOutput(ready)
	return regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(w.Output())[1]
}

// killWhen sends SIGKILL as soon as it sees a condition hold.
func (w *weir) killWhen(what string, condition func() bool) {
	peer.Eventually(w.t, what, func() bool { return w.Exited() || condition() })
	if w.Kill(); w.Wait() != -1 || strings.Contains(w.Output(), "DATA RACE") {
		w.t.Fatal("weir failed before it was killed")
	}
}

// files returns those in the data directory that match a pattern.
func (w *weir) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(w.dir, "data", pattern))
	must(w.t, err)
	return paths
}

// manifest returns nothing if there is none.
func (w *weir) manifest() string {
	data, _ := os.ReadFile(filepath.Join(w.dir, "data", "MANIFEST"))
	return string(data)
}
