package admin

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/version"
)

func (r *request) health() (any, error) { return r.plain(http.StatusOK, "ok") }

func (r *request) readiness() (any, error) {
	if p := r.readyPhase(); p != ready {
		return r.plain(http.StatusServiceUnavailable, string(p))
	}
	return r.plain(http.StatusOK, string(ready))
}

func (r *request) plain(status int, line string) (any, error) {
	r.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = fmt.Fprintln(r.w, line) // the client has gone
	return nil, nil
}

func (r *request) whoami() (any, error) {
	return object{"user": name(r.user.Name()), "admin": r.user.MayAdminister() == nil, "version": version.String(), "clustered": r.cluster != nil}, nil
}

func (r *request) status() (any, error) {
	answer := object{"version": version.String(), "uptime_ms": time.Since(r.started).Milliseconds(), "connections": r.b.Activity().Connections}
	return answer, r.do(func(tx *broker.Tx) error {
		s, t, counters := tx.Storage(), tx.Totals(), map[string]int64{}
		maps.Copy(counters, tx.Counters())
		answer["streams"], _ = tx.Streams()
		answer["counters"] = counters
		answer["totals"] = object{
			"appended": t.Appended, "delivered": t.Delivered, "acked": t.Acked, "redelivered": t.Redelivered, "dead_lettered": t.DeadLettered,
		}
		answer["storage"] = object{
			"unwritten": s.Unwritten, "cached": s.Cached, "block_files": s.BlockFiles, "block_bytes": s.BlockBytes,
			"checkpoints": s.Checkpoints, "longest_pause_ms": s.LongestPause.Milliseconds(),
			"dropped_unacked": s.DroppedUnacked, "abandoned": s.Abandoned, "refusal": s.Refusal,
		}
		return nil
	})
}
