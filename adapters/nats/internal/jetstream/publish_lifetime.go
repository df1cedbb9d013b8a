package jetstream

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	rollupHeader       = "Nats-Rollup"
	ttlHeader          = "Nats-TTL"
	markerReasonHeader = "Nats-Marker-Reason"
	keyOperationHeader = "KV-Operation"

	maxTTL = core.MaxWait * time.Millisecond
)

var errBadTTL = &apiError{400, 10165, "invalid per-message TTL"}

// markerHeaders returns the headers of the message that a stream adds when a subject's last message expires.
func markerHeaders(ttl time.Duration) []broker.Header {
	return []broker.Header{{Name: markerReasonHeader, Value: "MaxAge"}, {Name: ttlHeader, Value: ttl.String()}, {Name: rollupHeader, Value: "sub"}}
}

// lifetimeOf reads the headers that say what a message replaces, and when it expires.
func (c *streamConfig) lifetimeOf(m *broker.Message) (l core.Lifetime, err error) {
	switch rollup := headerOf(m.Headers, rollupHeader); {
	case rollup == "":
	case !c.AllowRollup:
		return l, notRolledUp.with("rollup not permitted")
	case rollup == "sub":
		l.Rollup = core.RollupSubject
	case rollup == "all":
		l.Rollup = core.RollupAll
	default:
		return l, notRolledUp.with("rollup value invalid: %.100q", rollup)
	}
	l.NoMarker = headerOf(m.Headers, markerReasonHeader) != "" || headerOf(m.Headers, keyOperationHeader) == "PURGE"
	i := slices.IndexFunc(m.Headers, func(h broker.Header) bool { return h.Name == ttlHeader })
	if i < 0 || m.Headers[i].Value == "" {
		return l, nil
	} else if l.TTL, err = parseTTL(m.Headers[i].Value); err != nil {
		return l, err
	} else if !c.AllowTTL {
		return l, &apiError{400, 10166, "per-message TTL is disabled"}
	}
	if l.TTL > 0 && l.TTL < milliseconds(c.MarkerTTL) && c.MaxMsgsPerSubject != 1 { // the engine raises it, so show that
		m.Headers[i].Value = strconv.FormatInt(seconds(c.MarkerTTL), 10)
	}
	return l, nil
}

// awaitIndex builds the index by subject that a message needs, while it can still release the shard's lock. Checking
// the message's ID or expectations isolates the Tx, and the append could then not wait.
func (c *streamConfig) awaitIndex(tx *core.Tx, stream, subject string, l core.Lifetime) {
	if l.Rollup != core.RollupSubject && l.TTL == 0 && c.MaxMsgsPerSubject <= 0 {
		return
	} else if info, _ := tx.Stream(stream); !info.Indexed {
		_, _, _ = tx.SubjectCounts(stream, subject, 0, 0) // the append meets any error again
	}
}

// parseTTL takes "never", a number of seconds, or a duration with units. It returns a TTL as the engine takes it.
func parseTTL(text string) (int64, error) {
	if strings.EqualFold(text, "never") {
		return core.KeepForever, nil
	} else if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl < time.Second || ttl > maxTTL {
		return 0, errBadTTL
	}
	return milliseconds(ttl), nil
}
