package admin

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// tail goes on until the client leaves, or until an error, which is then its last line.
func (r *request) tail() (any, error) {
	after := r.text("after")
	opts := broker.TailOptions{Stream: r.stream, FromEnd: after == "" || after == "$"}
	if !opts.FromEnd {
		opts.After = r.id("after", after)
		if r.invalid != nil {
			return nil, r.invalid
		}
	}
	tail, err := r.b.Tail(r.ctx, opts)
	if err != nil {
		return nil, err
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	r.w.Header().Set("X-Accel-Buffering", "no")
	lines := encoder(r.w) // a failed write fails the next flush too
	_ = lines.Encode(object{"after": tail.After().String()})
	for http.NewResponseController(r.w).Flush() == nil {
		ctx, cancel := context.WithTimeout(r.ctx, r.heartbeat)
		next, err := tail.Next(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			_, _ = io.WriteString(r.w, "\n")
		} else if err != nil {
			_ = lines.Encode(object{"error": r.explain(err)})
			break
		}
		if next.GapAfter.Less(next.Gap) {
			_ = lines.Encode(object{"gap": object{"after": next.GapAfter.String(), "through": next.Gap.String()}})
		}
		r.writeLines(next.Entries)
	}
	return nil, nil
}

// writeLines writes what an entryView would, without a copy of a whole entry.
func (r *request) writeLines(entries []core.Entry) {
	defer broker.HoldEntries(r.conn, entries...)()
	spill := func(text []byte) []byte {
		_, _ = r.w.Write(text) // the next flush fails too
		return text[:0]
	}
	var line []byte
	for _, entry := range entries {
		line = append(entry.ID.AppendTo(append(line, `{"id":"`...)), `","fields":`...)
		if entry.Size() > fieldjson.PartSize {
			line = fieldjson.AppendParts(line, entry.Fields(), spill)
		} else {
			line = fieldjson.Append(line, entry.Fields())
		}
		line = spill(append(line, "}\n"...))
	}
}
