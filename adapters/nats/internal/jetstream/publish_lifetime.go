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
