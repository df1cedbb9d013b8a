package config

import (
	"strconv"
	"time"

	"github.com/weirmq/weir/config/internal/bind"
	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/internal/cycle"
)

const (
	longestWait  = 3650 * 24 * time.Hour
	mostBackoffs = 100
	longestName  = 64 << 10
)

// Policy is how a group retries and orders its entries. With the zero value a group behaves as in Redis, and a
// field that is zero or empty has no effect. A wait is from 1ms to 3650 days, and a step of Backoff may also be 0.
type Policy struct {
	// AckWait is how long a consumer may have an entry before it is delivered again.
	AckWait time.Duration `yaml:"ack_wait"`
	// Backoff is the wait before an entry's second delivery, its third, and so on. The last serves for all later ones.
	Backoff []time.Duration `yaml:"backoff"`
	// MaxDeliveries gives up an entry that fails after that many.
	MaxDeliveries int64 `yaml:"max_deliveries"`
	// DeadLetter is the stream that gets the entries which are given up.
	DeadLetter string `yaml:"dead_letter"`
	// OrderBy is a field's name, or "_subject". Of the entries with the same value there, only one at a time is
	// unacknowledged.
	OrderBy string `yaml:"order_by"`
	// MaxPending stops new entries while that many are pending.
	MaxPending int64 `yaml:"max_pending"`
	// ConsumerExpiry removes a consumer that has been idle that long, and hands its entries on.
	ConsumerExpiry time.Duration `yaml:"consumer_expiry"`
}

func decodeGroup(binder bind.Binder, node *document.Node) Group {
	var keys struct {
		Start  startAtEnd `yaml:"start"`
		Policy Policy     `yaml:",inline"`
	}
	binder.Bind(node, &keys)
	return Group{node.Key, bool(keys.Start), keys.Policy}
}

// checkPolicy checks one group, which is v's root. Like checkRetention, it refuses a 0 that is written in a file.
func (v validator) checkPolicy(p Policy) {
	const orNone = "; leave the key out for none"
	unset := func(zero bool, key string) bool { return zero && v.root.At(key).Kind == document.Null }
	wait := func(d time.Duration, key string) {
		v.expect(time.Millisecond <= d && d <= longestWait || unset(d == 0, key), "from 1ms to 3650d"+orNone, d.String(), key)
	}
	count := func(n int64, key string) {
		v.expect(n > 0 || unset(n == 0, key), "at least 1"+orNone, strconv.FormatInt(n, 10), key)
	}
	name := func(text, of, key string) {
		v.expect(text != "" && len(text) <= longestName || unset(text == "", key), "the name of a "+of+", of at most 64KiB"+orNone, text, key)
	}
	wait(p.AckWait, "ack_wait")
	v.expect(len(p.Backoff) <= mostBackoffs, "at most 100 steps", strconv.Itoa(len(p.Backoff)), "backoff")
	for i, d := range p.Backoff[:min(len(p.Backoff), mostBackoffs)] {
		v.expect(d == 0 || time.Millisecond <= d && d <= longestWait, "0s, or from 1ms to 3650d", d.String(), "backoff", strconv.Itoa(i))
	}
	count(p.MaxDeliveries, "max_deliveries")
	name(p.DeadLetter, "stream", "dead_letter")
	name(p.OrderBy, "field", "order_by")
	count(p.MaxPending, "max_pending")
	wait(p.ConsumerExpiry, "consumer_expiry")
}

func (v validator) checkDeadLetters(streams []Stream) {
	var names []string
	groups := map[string][]Group{}
	for _, stream := range streams {
		names, groups[stream.Name] = append(names, stream.Name), stream.Groups
	}
	loop := cycle.Find(names, func(name string) (targets []string) {
		for _, g := range groups[name] {
			if g.Policy.DeadLetter != "" {
				targets = append(targets, g.Policy.DeadLetter)
			}
		}
		return targets
	})
	if loop == nil {
		return
	}
	for _, g := range groups[loop[0]] {
		if g.Policy.DeadLetter == loop[1] {
			v.report.Add(v.root.At("streams", loop[0], "groups", g.Name, "dead_letter"),
				"dead letters would go round in a loop: %s; name a stream that does not lead back here", cycle.Describe(loop))
			return
		}
	}
}
