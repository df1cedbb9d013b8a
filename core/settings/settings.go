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

// Key is one setting.
type Key[T any] struct {
	Name string
	// Get returns an int64, []int64, string or bool. Durations are milliseconds.
	Get func(*T) any
	set func(*T, string) error
}

func key[T, V any](name string, field func(*T) *V, parse func(string) (V, error)) Key[T] {
	return Key[T]{name, func(t *T) any { return *field(t) }, func(t *T, text string) (err error) {
		*field(t), err = parse(text)
		return err
	}}
}

// Policy is a group's keys.
var Policy = Table[core.Policy]{
	key("ack_wait", func(p *core.Policy) *int64 { return &p.AckWait }, orNone(Duration)),
	key("backoff", func(p *core.Policy) *[]int64 { return &p.Backoff }, orNone(durations)),
	key("max_deliveries", func(p *core.Policy) *int64 { return &p.MaxDeliveries }, orNone(count)),
	key("dead_letter", func(p *core.Policy) *string { return &p.DeadLetter }, name),
	key("order_by", func(p *core.Policy) *string { return &p.OrderBy }, name),
	key("max_pending", func(p *core.Policy) *int64 { return &p.MaxPending }, orNone(count)),
	key("consumer_expiry", func(p *core.Policy) *int64 { return &p.ConsumerExpiry }, orNone(Duration)),
}

// Retention is a stream's keys.
var Retention = Table[core.Retention]{
	key("max_age", func(r *core.Retention) *int64 { return &r.MaxAge }, orNone(Duration)),
	key("max_bytes", func(r *core.Retention) *int64 { return &r.MaxBytes }, orNone(quantity.ParseSize)),
	key("max_entries", func(r *core.Retention) *int64 { return &r.MaxEntries }, orNone(count)),
	{"when_full", whenFull, func(r *core.Retention, text string) (err error) {
		r.RefuseWhenFull, err = orNone(quantity.ParseWhenFull)(text)
		return err
	}},
	key("keep_unacked", func(r *core.Retention) *bool { return &r.KeepUnacked }, orNone(flag)),
	key("drop_acked", func(r *core.Retention) *bool { return &r.DropAcked }, orNone(flag)),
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
