package admin

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/weirmq/weir/broker"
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
		for _, entry := range next.Entries {
			_ = lines.Encode(viewOf(entry, 0))
		}
	}
	return nil, nil
}
