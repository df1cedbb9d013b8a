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
	listeners := []object{}
	for _, a := range r.b.Addresses() {
		listeners = append(listeners, object{"type": a.Type, "address": a.Addr.String(), "tls": a.TLS})
	}
	return object{
		"user": name(r.user.Name()), "admin": r.user.IsAdmin(), "monitor": r.user.MayMonitor() == nil, "may_create": r.user.MayCreate(),
		"login": r.b.NeedsLogin(), "version": version.String(), "clustered": r.cluster != nil, "listeners": listeners,
	}, nil
}

func (r *request) status() (any, error) {
	activity, used := r.b.Activity(), r.b.DiskUsed()
	answer := object{"version": version.String(), "uptime_ms": time.Since(r.started).Milliseconds(), "connections": activity.Connections}
	return answer, r.service.b.Do(r.ctx, func(tx *broker.Tx) error { // a monitor has no right to any stream
		s, totals, counters := tx.Storage(), showTotals(tx.Totals().GroupTotals), map[string]int64{}
		maps.Copy(counters, tx.Counters())
		totals["appended"] = tx.Totals().Appended
		answer["streams"], _ = tx.Streams()
		answer["counters"], answer["totals"], answer["entries_added"] = counters, totals, tx.EntriesAdded()
		memory := object{}
		for _, m := range s.Limited {
			memory[m.Key] = object{"used": m.Used, "limit": m.Limit, "refusals": m.Refusals}
		}
		answer["values"], answer["memory"] = tx.ValueTotals().Keys(), memory
		answer["storage"] = object{
			"unwritten": s.Unwritten, "cached": s.Cached, "block_files": s.BlockFiles, "block_bytes": s.BlockBytes,
			"disk_bytes": used, "disk_free": activity.FreeDisk,
			"checkpoints": s.Checkpoints, "longest_pause_ms": s.LongestPause.Milliseconds(),
			"dropped_unacked": s.DroppedUnacked, "abandoned": s.Abandoned, "refusal": s.Refusal,
		}
		return nil
	})
}
