package admin

import (
	"errors"
	"net/http"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

func (r *request) createGroup() (any, error) {
	with := core.GroupSettings{Filter: r.filters("filter")}
	if applyKeys(r, settings.Policy, &with.Policy); r.has("start") {
		with.After = r.after("start")
	}
	created, err := call(r, func(tx *broker.Tx) (bool, error) { return tx.AddGroup(r.stream, r.group, with) })
	return object{"created": created}, err
}

// after reads the position at which a group is to go on, and returns the ID for its cursor. The end is
// that of the moment when the group is placed.
func (r *request) after(key string) core.ID {
	if r.text(key) == "end" {
		return core.MaxID()
	}
	return r.below(key)
}

func (r *request) setPolicy() (any, error) {
	return call(r, func(tx *broker.Tx) (object, error) {
		policy, err := tx.Policy(r.stream, r.group)
		if err == nil && applyKeys(r, settings.Policy, &policy) {
			if err = r.invalid; err == nil {
				err = tx.SetPolicy(r.stream, r.group, policy)
			}
		}
		return object{"policy": show(settings.Policy, policy), "configured": tx.Declared(r.stream, r.group).Policy}, err
	})
}

func (r *request) deleteGroup() (any, error) {
	dryRun := r.flag("dry_run")
	return call(r, func(tx *broker.Tx) (object, error) {
		g, err := tx.Group(r.stream, r.group)
		if !dryRun { // even if a damaged block has kept the figures back
			err = tx.DestroyGroup(r.stream, r.group)
		}
		return object{"lag": g.Lag, "pending": g.Pending, "configured": tx.Declared(r.stream, r.group).Group}, err
	})
}

func (r *request) pause() (any, error)  { return r.setPaused(true) }
func (r *request) resume() (any, error) { return r.setPaused(false) }

func (r *request) setPaused(paused bool) (any, error) {
	changed, err := call(r, func(tx *broker.Tx) (bool, error) { return tx.SetPaused(r.stream, r.group, paused) })
	return object{"paused": paused, "changed": changed}, err
}

func (r *request) seek() (any, error) {
	opts := core.SeekOptions{DryRun: r.flag("dry_run")}
	switch r.oneOf("to", "after") {
	case "to":
		opts.After = r.after("to")
	case "after": // it confirms a dry run, and so skips nothing unless it says how much
		_, opts.After = r.position("after")
		opts.MaxSkipped = new(int64)
	}
	if r.has("max_skipped") {
		opts.MaxSkipped = new(r.number("max_skipped"))
	}
	result, err := call(r, func(tx *broker.Tx) (core.Sought, error) { return tx.Seek(r.stream, r.group, opts) })
	return object{"cursor": result.Cursor.String(), "skipped": result.Skipped, "replayed": result.Replayed}, err
}

func (r *request) giveUp() (any, error) {
	ids, reason, dryRun := r.ids(), r.text("reason"), r.flag("dry_run")
	return showSettled(call(r, func(tx *broker.Tx) (core.Settled, error) { return tx.GiveUp(r.stream, r.group, ids, reason, dryRun) }))
}

func (r *request) skip() (any, error) {
	ids, dryRun := r.ids(), r.flag("dry_run")
	return showSettled(call(r, func(tx *broker.Tx) (core.Settled, error) { return tx.Skip(r.stream, r.group, ids, dryRun) }))
}

func showSettled(result core.Settled, err error) (any, error) {
	answer := object{"count": result.Count, "not_found": idTexts(result.NotFound), "dead_letter": nil}
	if result.DeadLetter != "" {
		answer["dead_letter"] = name(result.DeadLetter)
	}
	return answer, err
}

func (r *request) removeConsumer() (any, error) {
	consumer, dryRun := r.text("consumer"), r.flag("dry_run")
	if string(r.body["consumer"]) != `""` { // a consumer's name may be empty
		r.required("consumer")
	}
	released, err := call(r, func(tx *broker.Tx) (int, error) { return tx.RemoveConsumer(r.stream, r.group, consumer, dryRun) })
	if errors.Is(err, core.ErrNoConsumer) {
		err = refuse(http.StatusNotFound, codeNoConsumer, "group %.200q has no consumer %.200q", r.group, consumer)
	}
	return object{"released": released}, err
}
