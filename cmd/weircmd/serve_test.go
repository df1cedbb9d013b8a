package weircmd

import (
	"log/slog"
	"strings"
	"testing"
)

// A broker without a file has the default ports, so this test starts none.
func TestReloadWithoutAFileIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	verdict := new(program).reload(t.Context(), nil, slog.New(slog.DiscardHandler))
	if !strings.Contains(verdict.Refusal, "started without a file") {
		t.Fatalf("got %+v, want a refusal", verdict)
	}
}
