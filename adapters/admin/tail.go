package admin

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// tailPlace is where a tail starts. A client resumes with its last ID and this number.
type tailPlace struct {
	After  string `json:"after"`
	Number uint64 `json:"number,omitempty"`
}

// tail goes on until the client leaves, until the time in "for" has passed, or until an error, which is then its last line.
func (r *request) tail() (any, error) {
	after := r.text("after")
	opts := broker.TailOptions{Stream: r.stream, FromEnd: after == "" || after == "$"}
	if !opts.FromEnd {
		opts.After = r.tailStart(after)
	}
	numbered := r.has("number") // only then may there be a second line with "after"
	if numbered {
		var err error
		if opts.Number, err = strconv.ParseUint(r.text("number"), 10, 64); err != nil {
			r.fail(badRequest(`"number" must be the stream's number, or 0`))
		}
	}
	until := r.deadline("for")
	if r.invalid != nil {
		return nil, r.invalid
	}
	tail, err := r.b.Tail(r.ctx, opts)
	if errors.Is(err, core.ErrNoStream) && !errors.Is(err, core.ErrWrongType) {
		return nil, refuse(http.StatusNotFound, codeNoStream, "stream %.200q was deleted while the tail was disconnected", r.stream)
	} else if err != nil {
		return nil, err
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	r.w.Header().Set("X-Accel-Buffering", "no")
	lines := encoder(r.w) // a failed write fails the next flush too
	place := tailPlace{After: tail.After().String()}
	if numbered {
		place.Number = tail.Number()
	}
	_ = lines.Encode(place)
	for http.NewResponseController(r.w).Flush() == nil && time.Now().Before(until) {
		ctx, cancel := context.WithTimeout(r.ctx, min(r.heartbeat, time.Until(until)))
		next, err := tail.Next(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			_, _ = io.WriteString(r.w, "\n")
		} else if err != nil {
			_ = lines.Encode(object{"error": r.explain(err)})
			break
		}
		if numbered && place.Number != tail.Number() { // the stream has been created
			place.Number = tail.Number()
			_ = lines.Encode(place)
		}
		if next.GapAfter.Less(next.Gap) {
			_ = lines.Encode(object{"gap": object{"after": next.GapAfter.String(), "through": next.Gap.String()}})
		}
		r.writeLines(next.Entries)
	}
	return nil, nil
}

// tailStart reads "after". A number alone is the first ID of its millisecond, so that 0 is before every entry.
func (r *request) tailStart(after string) core.ID {
	id, err := core.ParseID(after)
	if err != nil {
		_, id = r.position("after")
	}
	return id
}

// deadline returns when the duration under key will have passed. Without one, that is centuries away.
func (r *request) deadline(key string) time.Time {
	if ms := r.duration(key); ms > 0 && ms < math.MaxInt64/int64(time.Millisecond) {
		return time.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	return time.Now().Add(math.MaxInt64)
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
