package control

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// maxLines is how many lines of the log a Verdict has.
const maxLines = 1000

// Transcript is a [slog.Handler] that keeps the lines of one reload for its Verdict. One goroutine uses it.
type Transcript struct {
	lines   []string
	omitted int
}

// Lines returns what has been logged.
func (t *Transcript) Lines() []string {
	lines := append([]string{}, t.lines...)
	if t.omitted > 0 {
		lines = append(lines, fmt.Sprintf("the broker's log has %d more lines", t.omitted))
	}
	return lines
}

// Handle implements [slog.Handler].
func (t *Transcript) Handle(_ context.Context, r slog.Record) error {
	if len(t.lines) == maxLines {
		t.omitted++
		return nil
	}
	line := r.Message
	for attr := range r.Attrs {
		line += " " + attr.Key + "=" + terminal.Word(attr.Value.Resolve().String())
	}
	t.lines = append(t.lines, line)
	return nil
}

// Enabled implements [slog.Handler].
func (*Transcript) Enabled(context.Context, slog.Level) bool { return true }

// WithAttrs implements [slog.Handler]. A Transcript has only the attributes of each record.
func (t *Transcript) WithAttrs([]slog.Attr) slog.Handler { return t }

// WithGroup implements [slog.Handler].
func (t *Transcript) WithGroup(string) slog.Handler { return t }
