package faults

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const ready = "weir is ready"

// weir is the built program, with a folder of its own on a real file system.
type weir struct {
	*testserver.Process
	t           *testing.T
	binary, dir string
}

func buildWeir(t *testing.T) *weir {
	binary := testserver.Weir(t)
	return &weir{t: t, binary: binary, dir: testserver.Scratch(t)}
}

// start does not wait for recovery.
func (w *weir) start(memory int64) {
	must(w.t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), settings{memory: memory, sync: "always"}.yaml(), 0o600))
	w.Process = testserver.Start(w.t, w.dir, w.binary, "serve")
}

// addr waits for recovery.
func (w *weir) addr() string {
	w.AwaitOutput(ready)
	return regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(w.Output())[1]
}

// killWhen sends SIGKILL as soon as it sees a condition hold.
func (w *weir) killWhen(what string, condition func() bool) {
	testserver.Eventually(w.t, what, func() bool { return w.Exited() || condition() })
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
