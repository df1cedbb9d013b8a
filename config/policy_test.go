package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/config"
)

func withPolicy(keys string) string { return "streams:\n  s:\n    groups:\n      g:\n        " + keys }

func TestPolicy(t *testing.T) {
	got := parse(t, withPolicy("{ack_wait: 30 S, backoff: [0s, 1m], max_deliveries: 5, dead_letter: 2024, order_by: _subject, max_pending: 10_000, consumer_expiry: 1d}"))
	equal(t, got.Streams[0].Groups[0].Policy, config.Policy{
		AckWait: 30 * time.Second, Backoff: []time.Duration{0, time.Minute}, MaxDeliveries: 5,
		DeadLetter: "2024", OrderBy: "_subject", MaxPending: 10_000, ConsumerExpiry: 24 * time.Hour,
	})
	for text, want := range map[string][]time.Duration{"1s": {time.Second}, "1s, 1m": {time.Second, time.Minute}, "\n        - 1s": {time.Second}} {
		equal(t, parse(t, withPolicy("backoff: "+text)).Streams[0].Groups[0].Policy.Backoff, want)
	}
}

func TestPolicyThatMakesNoSense(t *testing.T) {
	for keys, want := range map[string]string{
		"ack_wait: -1s":          `ack_wait: expected a duration that is not negative`,
		"ack_wait: 30":           `ack_wait: expected a duration with a unit`,
		"ack_wait: 0s":           `ack_wait: expected from 1ms to 3650d; leave the key out for none`,
		"consumer_expiry: 4000d": `consumer_expiry: expected from 1ms to 3650d`,
		"backoff: [1s, -1s]":     `backoff.1: expected a duration that is not negative`,
		"backoff: 1s, soon":      `backoff: expected a duration such as`,
		"backoff: [0.1ms]":       `backoff.0: expected 0s, or from 1ms to 3650d`,
		"max_deliveries: 0":      `max_deliveries: expected at least 1`,
		"max_pending: -1":        `max_pending: expected at least 1`,
		`order_by: ""`:           `order_by: expected the name of a field`,
		"dead_letter: s":         `dead_letter: dead letters would go round in a loop: "s" to "s"`,

		"backoff: [" + strings.Repeat("1s,", 101) + "]":          `backoff: expected at most 100 steps`,
		"dead_letter: t\n  t: {groups: {h: {dead_letter: s}}}\n": `dead_letter: dead letters would go round in a loop: "s" to "t" to "s"`,
	} {
		if _, err := config.Parse([]byte(withPolicy(keys)), "broker.yaml"); err == nil || !strings.HasPrefix(err.Error(), "broker.yaml:5: streams.s.groups.g."+want) {
			t.Errorf("%s\n got %v\nwant %s", keys, err, want)
		}
	}
}

func TestNeedsRestart(t *testing.T) {
	running := parse(t, "adapters: [{type: resp, listen: a, allow_anonymous: true}]")
	equal(t, running.NeedsRestart(parse(t, "streams: {s: }\nadapters:\n- {allow_anonymous: true, listen: a, type: resp}")), nil)
	equal(t, running.NeedsRestart(parse(t, "memory: 1GB\nadapters: [{type: resp, listen: b, allow_anonymous: true}]")), []string{"memory", "adapters"})
}
