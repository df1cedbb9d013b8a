package admin

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// streamSettings returns the settings that the body has. Its keys of retention are applied to present.
func (r *request) streamSettings(present core.Retention) (to core.StreamSettings) {
	if applyKeys(r, settings.Retention, &present) {
		to.Retention = &present
	}
	to.Subjects = r.filters("subjects")
	return to
}

func (r *request) createStream() (any, error) {
	with := r.streamSettings(core.Retention{})
	if len(with.Subjects) == 0 {
		with.Subjects = nil
	}
	created, err := call(r, func(tx *broker.Tx) (bool, error) { return tx.AddStream(r.stream, with) })
	return object{"created": created}, err
}

func (r *request) editStream() (any, error) {
	dryRun := r.flag("dry_run")
	return call(r, func(tx *broker.Tx) (object, error) {
		retention, err := tx.Retention(r.stream)
		if err != nil {
			return nil, err
		}
		to := r.streamSettings(retention)
		if r.invalid != nil {
			return nil, r.invalid
		}
		removal, err := tx.EditStream(r.stream, to, dryRun)
		if to.Retention != nil {
			retention = *to.Retention
		}
		if to.Subjects == nil {
			to.Subjects = tx.Subjects(r.stream)
		}
		return object{
			"retention": show(settings.Retention, retention), "subjects": names(to.Subjects), "removed": removal.Entries, "unacked": removal.Unacked,
			"configured": to.Retention != nil && tx.Declared(r.stream, "").Retention,
		}, err
	})
}

func (r *request) trim() (any, error) {
	opts := core.CutOptions{Through: core.MaxID(), DryRun: r.flag("dry_run")}
	switch r.oneOf("max_len", "before", "through") {
	case "max_len":
		opts.MaxLen = r.number("max_len")
	case "before":
		opts.Through = r.below("before")
	case "through":
		_, opts.Through = r.position("through")
	}
	removal, err := call(r, func(tx *broker.Tx) (core.Removal, error) { return tx.Cut(r.stream, opts) })
	answer := object{"removed": removal.Entries, "unacked": removal.Unacked, "through": nil}
	if removal.Entries > 0 {
		answer["through"] = removal.Through.String()
	}
	return answer, err
}

func (r *request) purge() (any, error) {
	opts := core.PurgeOptions{Through: core.MaxID(), DelayedThrough: math.MaxUint64, DryRun: r.flag("dry_run")}
	if r.has("through") {
		_, opts.Through = r.position("through")
	}
	if r.has("delayed_through") {
		opts.DelayedThrough = uint64(r.number("delayed_through"))
	}
	p, err := call(r, func(tx *broker.Tx) (core.Purged, error) { return tx.Purge(r.stream, opts) })
	return object{
		"removed": p.Entries, "unacked": p.Unacked, "pending": p.Pending, "delayed": p.Delayed,
		"through": p.Through.String(), "delayed_through": p.DelayedThrough,
	}, err
}

func (r *request) deleteStream() (any, error) {
	dryRun := r.flag("dry_run")
	return call(r, func(tx *broker.Tx) (object, error) {
		all, _ := tx.Cut(r.stream, core.CutOptions{Through: core.MaxID(), DryRun: true}) // a damaged stream can be deleted too
		info, err := tx.Stream(r.stream)
		if err == nil && !dryRun {
			tx.DeleteStream(r.stream)
		}
		return object{
			"removed": info.Len, "unacked": all.Unacked, "groups": info.Groups, "delayed": info.Delayed, "configured": tx.Declared(r.stream, "").Stream,
		}, err
	})
}

// below reads a position, and returns the highest ID before it.
func (r *request) below(key string) core.ID {
	lowest, _ := r.position(key)
	if id, ok := lowest.Previous(); ok {
		return id
	}
	return core.ID{}
}

// oneOf returns the key that is given, among some of which exactly one must be.
func (a *arguments) oneOf(keys ...string) string {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !a.has(key) })
	if len(given) != 1 {
		a.fail(badRequest("expected exactly one of %s", strings.Join(keys, ", ")))
		return ""
	}
	return given[0]
}

func (a *arguments) number(key string) int64 {
	n, err := strconv.ParseUint(a.text(key), 10, 63)
	if err != nil {
		a.fail(badRequest("%q must be a whole number that is not negative", key))
	}
	return int64(n)
}
