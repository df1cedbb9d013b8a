package shard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// These are an operator's actions. [core.Tx] says what each does. Each logs one line, unless it is a dry run or
// finds nothing to do.

// mostLoggedIDs is how many of an action's IDs its line in the log has.
const mostLoggedIDs = 10

// Declared needs Describe.
func (tx *Tx) Declared(stream, group string) (d core.Declaration) {
	if tx.allowed(access.Describe, stream) {
		d = tx.Tx.Declared(stream, group)
	}
	return d
}

// AddStream needs Write, or with settings what EditStream does.
func (tx *Tx) AddStream(stream string, with core.StreamSettings) (bool, error) {
	denial := tx.May(access.Write, stream)
	if len(with.Subjects) > 0 || with.Retention != nil {
		denial = tx.mayCapture(stream, with.Subjects)
	}
	created, err := checked(denial, func() (bool, error) { return tx.Tx.AddStream(stream, with) })
	if created {
		tx.audit(stream, "", "created the stream", settingsDetails(with)...)
	}
	return created, tx.hideOverlap(err, with.Subjects)
}

// hideOverlap leaves the other stream's name out of an ErrOverlap, if the user may not list it.
func (tx *Tx) hideOverlap(err error, filters []string) error {
	if errors.Is(err, core.ErrOverlap) && len(tx.Capturers(filters...)) < len(tx.Tx.Capturers(filters...)) {
		return core.ErrOverlap
	}
	return err
}

// EditStream needs what SetSubjects does.
func (tx *Tx) EditStream(stream string, to core.StreamSettings, dryRun bool) (core.Removal, error) {
	r, err := checked(tx.mayCapture(stream, to.Subjects), func() (core.Removal, error) { return tx.Tx.EditStream(stream, to, dryRun) })
	if details := settingsDetails(to); err == nil && !dryRun && details != nil {
		tx.audit(stream, "", "changed the stream's settings", append(details, "removed", r.Entries, "unacked", r.Unacked)...)
	}
	return r, tx.hideOverlap(err, to.Subjects)
}

func settingsDetails(s core.StreamSettings) (details []any) {
	if s.Subjects != nil {
		details = append(details, "subjects", slices.Clone(s.Subjects))
	}
	if s.Retention != nil {
		details = append(details, "retention", shown(settings.Retention, *s.Retention))
	}
	return details
}

// Cut needs Manage.
func (tx *Tx) Cut(stream string, opts core.CutOptions) (core.Removal, error) {
	r, err := checked(tx.May(access.Manage, stream), func() (core.Removal, error) { return tx.Tx.Cut(stream, opts) })
	if err == nil && !opts.DryRun && r.Entries > 0 {
		tx.audit(stream, "", "trimmed the stream", "removed", r.Entries, "unacked", r.Unacked, "through", r.Through)
	}
	return r, err
}

// Purge needs Manage.
func (tx *Tx) Purge(stream string, opts core.PurgeOptions) (core.Purged, error) {
	r, err := checked(tx.May(access.Manage, stream), func() (core.Purged, error) { return tx.Tx.Purge(stream, opts) })
	if err == nil && !opts.DryRun && r.Entries+r.Pending+r.Delayed > 0 {
		tx.audit(stream, "", "purged the stream", "removed", r.Entries, "unacked", r.Unacked, "pending", r.Pending, "delayed", r.Delayed, "through", r.Through)
	}
	return r, err
}

// AddGroup needs Consume, or with a filter or policy what SetPolicy does.
func (tx *Tx) AddGroup(stream, group string, with core.GroupSettings) (bool, error) {
	denial := tx.May(access.Consume, stream)
	if !with.Plain() {
		denial = cmp.Or(denial, tx.User().MaySetPolicy(stream, core.Policy{}, with.Policy))
	}
	created, err := checked(denial, func() (bool, error) { return tx.Tx.AddGroup(stream, group, with) })
	if created {
		tx.audit(stream, group, "created the group", "after", with.After, "filter", slices.Clone(with.Filter), "policy", shown(settings.Policy, with.Policy))
	}
	return created, err
}

// SetPaused needs Manage.
func (tx *Tx) SetPaused(stream, group string, paused bool) (bool, error) {
	changed, err := checked(tx.May(access.Manage, stream), func() (bool, error) { return tx.Tx.SetPaused(stream, group, paused) })
	if changed && paused {
		tx.audit(stream, group, "paused the group")
	} else if changed {
		tx.audit(stream, group, "resumed the group")
	}
	return changed, err
}

// PauseUntil needs Manage.
func (tx *Tx) PauseUntil(stream, group string, until int64) (bool, error) {
	changed, err := checked(tx.May(access.Manage, stream), func() (bool, error) { return tx.Tx.PauseUntil(stream, group, until) })
	if changed && until > tx.Now() {
		tx.audit(stream, group, "paused the group", "until", time.UnixMilli(until).UTC().Format(time.RFC3339))
	} else if changed {
		tx.audit(stream, group, "resumed the group")
	}
	return changed, err
}

// ResumesAt needs Describe.
func (tx *Tx) ResumesAt(stream, group string) (int64, error) {
	return checked(tx.May(access.Describe, stream), func() (int64, error) { return tx.Tx.ResumesAt(stream, group) })
}

// Seek needs Manage.
func (tx *Tx) Seek(stream, group string, opts core.SeekOptions) (core.Sought, error) {
	r, err := checked(tx.May(access.Manage, stream), func() (core.Sought, error) { return tx.Tx.Seek(stream, group, opts) })
	if err == nil && !opts.DryRun {
		tx.audit(stream, group, "moved the group", "cursor", r.Cursor, "skipped", r.Skipped, "replayed", r.Replayed)
	}
	return r, err
}

// Skip needs Manage.
func (tx *Tx) Skip(stream, group string, ids []core.ID, dryRun bool) (core.Settled, error) {
	r, err := checked(tx.May(access.Manage, stream), func() (core.Settled, error) { return tx.Tx.Skip(stream, group, ids, dryRun) })
	if err == nil && !dryRun && r.Count > 0 {
		tx.audit(stream, group, "skipped entries", "entries", r.Count, "ids", settledIDs(ids, r))
	}
	return r, err
}

// GiveUp needs Manage.
func (tx *Tx) GiveUp(stream, group string, ids []core.ID, reason string, dryRun bool) (core.Settled, error) {
	r, err := checked(tx.May(access.Manage, stream), func() (core.Settled, error) { return tx.Tx.GiveUp(stream, group, ids, reason, dryRun) })
	if err == nil && !dryRun && r.Count > 0 {
		tx.audit(stream, group, "gave up entries", "entries", r.Count, "ids", settledIDs(ids, r), "reason", reason, "dead_letter", r.DeadLetter)
	}
	return r, err
}

// settledIDs returns the first of the IDs that were found.
func settledIDs(ids []core.ID, r core.Settled) (first []core.ID) {
	for _, id := range ids {
		if _, missing := slices.BinarySearchFunc(r.NotFound, id, core.ID.Compare); !missing && len(first) < mostLoggedIDs {
			first = append(first, id)
		}
	}
	return first
}

// RemoveConsumer needs Manage. If the consumer is a Member, that ends with ErrRemoved.
func (tx *Tx) RemoveConsumer(stream, group, consumer string, dryRun bool) (int, error) {
	released, err := checked(tx.May(access.Manage, stream), func() (int, error) {
		if m := tx.s.members[memberKey{stream, group, consumer}]; m != nil && !dryRun {
			m.removed = true
		}
		return tx.Tx.RemoveConsumer(stream, group, consumer, dryRun)
	})
	if err == nil && !dryRun {
		tx.audit(stream, group, "removed a consumer", "consumer", consumer, "released", released)
	}
	return released, err
}
