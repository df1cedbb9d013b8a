package admin

import (
	"math"
	"net/http"
	"time"

	"github.com/weirmq/weir/broker"
)

// progressEvery is the time between two lines of a search's progress.
const progressEvery = 250 * time.Millisecond

// find sends the matching entries and its progress as lines. The last line says that it is done, or has an error.
func (r *request) find() (any, error) {
	opts, left := broker.FindOptions{Stream: r.stream, Value: r.text("text")}, r.count("count", math.MaxInt)
	if opts.Start, opts.End = r.between("since", "until"); r.query.Has("field") {
		opts.Field, opts.Value = new(r.text("field")), r.text("value")
	}
	if r.query.Has("field") == r.has("text") || r.query.Has("field") != r.query.Has("value") {
		r.fail(badRequest(`expected either "field" and "value", or "text"`))
	}
	until := r.deadline("for")
	if r.invalid != nil {
		return nil, r.invalid
	}
	lines, done := encoder(r.w), object{} // a failed write fails the next flush too
	var reported time.Time
	matched := 0
	err := r.b.Find(r.ctx, opts, func(found broker.Found) bool {
		if reported.IsZero() {
			r.w.Header().Set("Content-Type", "application/x-ndjson")
			r.w.Header().Set("X-Accel-Buffering", "no")
		}
		entries := found.Entries[:min(len(found.Entries), left)]
		r.writeLines(entries)
		matched, left = matched+len(entries), left-len(entries)
		done = object{"scanned": found.Scanned, "matched": matched}
		if left == 0 && (len(entries) < len(found.Entries) || found.Scanned < found.Total) {
			next, _ := entries[len(entries)-1].ID.Next()
			done["next"] = next.String()
		} else if found.Scanned < found.Total && time.Now().After(until) {
			done["next"], left = found.Next.String(), 0
		}
		if time.Since(reported) >= progressEvery {
			reported = time.Now()
			_ = lines.Encode(object{"progress": object{"scanned": found.Scanned, "total": found.Total, "matched": matched}})
		}
		return http.NewResponseController(r.w).Flush() == nil && left > 0
	})
	switch {
	case reported.IsZero():
		return nil, err
	case err != nil:
		_ = lines.Encode(object{"error": r.explain(err)})
	default:
		_ = lines.Encode(object{"done": done})
	}
	return nil, nil
}
