// Package settings parses and shows policies and retention at run time, under the keys that
// broker.yaml uses for them. Of Weir's packages it may import core and internal/quantity.
package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/quantity"
)

// Table lists the settings of a T.
type Table[T any] []Key[T]

// Kind says how a setting's value is written.
type Kind string

// The kinds of values.
const (
	KindDuration  Kind = "duration"
	KindDurations Kind = "durations" // with commas between them
	KindSize      Kind = "size"
	KindCount     Kind = "count"
	KindName      Kind = "name"
	KindSwitch    Kind = "switch"
)

// Key is one setting.
type Key[T any] struct {
	Name string
	Kind Kind
	// Help is a phrase for the command line's help.
	Help string
	// Get returns an int64, []int64, string or bool. Durations are milliseconds.
	Get func(*T) any
	set func(*T, string) error
}

func key[T, V any](name string, kind Kind, field func(*T) *V, parse func(string) (V, error), help string) Key[T] {
	return Key[T]{name, kind, help, func(t *T) any { return *field(t) }, func(t *T, text string) (err error) {
		*field(t), err = parse(text)
		return err
	}}
}

// Policy is a group's keys.
var Policy = Table[core.Policy]{
	key("ack_wait", KindDuration, func(p *core.Policy) *int64 { return &p.AckWait }, orNone(Duration),
		"an entry fails if it is not acknowledged within this time"),
	key("backoff", KindDurations, func(p *core.Policy) *[]int64 { return &p.Backoff }, orNone(durations),
		"the waits before each retry, such as 1s,10s,1m"),
	key("max_deliveries", KindCount, func(p *core.Policy) *int64 { return &p.MaxDeliveries }, orNone(count),
		"give an entry up when it has failed this many times"),
	key("dead_letter", KindName, func(p *core.Policy) *string { return &p.DeadLetter }, name,
		"the stream that receives entries that are given up"),
	key("order_by", KindName, func(p *core.Policy) *string { return &p.OrderBy }, name,
		"deliver one entry at a time for each value of this field, or of _subject"),
	key("max_pending", KindCount, func(p *core.Policy) *int64 { return &p.MaxPending }, orNone(count),
		"deliver no new entries while this many are pending"),
	key("consumer_expiry", KindDuration, func(p *core.Policy) *int64 { return &p.ConsumerExpiry }, orNone(Duration),
		"remove a consumer that has been idle this long"),
}

// Retention is a stream's keys.
var Retention = Table[core.Retention]{
	key("max_age", KindDuration, func(r *core.Retention) *int64 { return &r.MaxAge }, orNone(Duration),
		"remove entries this long after they arrived"),
	key("max_bytes", KindSize, func(r *core.Retention) *int64 { return &r.MaxBytes }, orNone(quantity.ParseSize),
		"the most bytes of entries, such as 10GiB"),
	key("max_entries", KindCount, func(r *core.Retention) *int64 { return &r.MaxEntries }, orNone(count),
		"the most entries"),
	{"when_full", KindName, "what an append does at a limit: drop-oldest or refuse", whenFull, func(r *core.Retention, text string) (err error) {
		r.RefuseWhenFull, err = orNone(quantity.ParseWhenFull)(text)
		return err
	}},
	key("keep_unacked", KindSwitch, func(r *core.Retention) *bool { return &r.KeepUnacked }, orNone(flag),
		"never drop an entry that some group has not acknowledged"),
	key("drop_acked", KindSwitch, func(r *core.Retention) *bool { return &r.DropAcked }, orNone(flag),
		"drop an entry once it is acknowledged and no group needs it"),
	key("max_per_subject", KindCount, func(r *core.Retention) *int64 { return &r.MaxPerSubject }, orNone(count),
		"the most entries on each subject; a new one replaces the oldest"),
	key("refuse_per_subject", KindSwitch, func(r *core.Retention) *bool { return &r.RefusePerSubject }, orNone(flag),
		"refuse an append at max_per_subject instead"),
}

// Set changes one setting. The name is not case-sensitive, and empty text turns the setting
// off. An error is worded for the user. After an error, into must not be used.
func (t Table[T]) Set(into *T, name, text string) error {
	names := make([]string, len(t))
	for i, k := range t {
		if names[i] = k.Name; !strings.EqualFold(k.Name, name) {
			continue
		} else if err := k.set(into, text); err != nil {
			return fmt.Errorf("%s: %w, got %.100q", k.Name, err, text)
		}
		return nil
	}
	return fmt.Errorf("unknown key %.100q: expected one of %s", name, strings.Join(names, ", "))
}

// Change is one key's value before and after, as Get gives them.
type Change struct {
	Key      string
	From, To any
}

// Changes lists the keys in which two values differ.
func (t Table[T]) Changes(old, next *T) (changes []Change) {
	for _, k := range t {
		if c := (Change{k.Name, k.Get(old), k.Get(next)}); fmt.Sprint(c.From) != fmt.Sprint(c.To) {
			changes = append(changes, c)
		}
	}
	return changes
}

func whenFull(r *core.Retention) any {
	if r.RefuseWhenFull {
		return "refuse"
	}
	return "drop-oldest"
}

func orNone[V any](parse func(string) (V, error)) func(string) (V, error) {
	return func(text string) (none V, _ error) {
		if text == "" {
			return none, nil
		}
		return parse(text)
	}
}

// Duration reads a whole number of milliseconds, or a duration with units.
func Duration(text string) (ms int64, _ error) {
	if ms, err := strconv.ParseUint(text, 10, 63); err == nil {
		return int64(ms), nil
	}
	d, err := quantity.ParseDuration(text)
	if d > 0 && d.Milliseconds() == 0 {
		err = errors.New("expected at least 1ms")
	}
	return d.Milliseconds(), err
}

func durations(text string) ([]int64, error) {
	steps := strings.SplitN(text, ",", core.MaxBackoffSteps+1)
	if len(steps) > core.MaxBackoffSteps {
		return nil, fmt.Errorf("expected at most %d steps", core.MaxBackoffSteps)
	}
	waits := make([]int64, len(steps))
	for i, step := range steps {
		var err error
		if waits[i], err = Duration(strings.TrimSpace(step)); err != nil {
			return nil, err
		}
	}
	return waits, nil
}

func count(text string) (int64, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("expected a whole number that is not negative")
	}
	return int64(n), nil
}

func name(text string) (string, error) { return text, nil }

func flag(text string) (bool, error) {
	if text == "0" || text == "1" { // as RESP shows it
		return text == "1", nil
	}
	return quantity.ParseBool(text)
}
