package weircmd

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/cmd/internal/control"
)

func TestReloadAsksAllBrokersOfAFileAtOnce(t *testing.T) {
	file, requests := filepath.Join(t.TempDir(), "broker.yaml"), make(chan chan<- control.Verdict)
	for pid := range 2 {
		stop, err := control.Serve(func() control.Identity { return control.Identity{PID: pid, File: file} }, requests)
		if err != nil {
			t.Fatal(err)
		}
		defer stop()
	}
	var out strings.Builder
	done := make(chan error)
	go func() {
		done <- Run(t.Context(), []string{"reload", "--config", file}, Options{Stdout: &out, Stderr: io.Discard})
	}()
	var asked []chan<- control.Verdict
	for range 2 {
		select {
		case request := <-requests:
			asked = append(asked, request)
		case <-time.After(time.Minute):
			t.Error("a broker that has yet to answer holds up the other")
		}
	}
	for i, request := range asked {
		request <- control.Verdict{Refusal: []string{"", "its certificate is gone"}[i]}
	}
	if err := <-done; err == nil || !strings.Contains(err.Error(), "its certificate is gone") || strings.Count(out.String(), "has reloaded") != 1 {
		t.Fatalf("want one refusal and one reload, got %v and %q", err, out.String())
	}
}
