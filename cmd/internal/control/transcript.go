package control

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// mostLines is how many lines of the log a Verdict has.
const mostLines = 1000

type transcriptKey struct{}

type transcript struct {
	mu      sync.Mutex // guards the fields below
	lines   []string
	omitted int
}

// Transcribe calls do, and returns what a [Handler] was given meanwhile with do's context.
func Transcribe(ctx context.Context, do func(context.Context)) []string {
	t := &transcript{lines: []string{}}
	do(context.WithValue(ctx, transcriptKey{}, t))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.omitted > 0 {
		t.lines = append(t.lines, fmt.Sprintf("the broker's log has %d more lines", t.omitted))
	}
	return t.lines
}

// Handler wraps a log's handler for [Transcribe].
type Handler struct{ slog.Handler }

// Handle implements [slog.Handler].
func (h Handler) Handle(ctx context.Context, r slog.Record) error {
	if t, ok := ctx.Value(transcriptKey{}).(*transcript); ok {
		t.add(r)
	}
	return h.Handler.Handle(ctx, r)
}

func (t *transcript) add(r slog.Record) {
	line := r.Message
	for attr := range r.Attrs {
		line += " " + attr.Key + "=" + terminal.Word(attr.Value.Resolve().String())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.lines) < mostLines {
		t.lines = append(t.lines, line)
	} else {
		t.omitted++
	}
}
