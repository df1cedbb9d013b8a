package core

import "cmp"

// StreamSettings has a stream's settings. One that is nil is left as it is.
type StreamSettings struct {
	// Subjects are as for SetSubjects. An empty slice removes them.
	Subjects  []string
	Retention *Retention
}

func (tx *Tx) checkSettings(stream string, to StreamSettings) (err error) {
	if to.Retention != nil {
		err = cmp.Or(to.Retention.check(), tx.find(stream).checkUnsealed())
	}
	if err == nil && to.Subjects != nil {
		err = tx.CheckSubjects(stream, to.Subjects)
	}
	return err
}

func (tx *Tx) applySettings(stream string, to StreamSettings) (err error) {
	if to.Subjects != nil {
		err = tx.SetSubjects(stream, to.Subjects)
	}
	if err == nil && to.Retention != nil {
		err = tx.SetRetention(stream, *to.Retention)
	}
	return err
}

// AddStream creates a stream with its settings, and reports whether it did. If the stream exists,
// nothing changes.
func (tx *Tx) AddStream(name string, with StreamSettings) (created bool, _ error) {
	if tx.find(name) != nil {
		return false, nil
	} else if err := cmp.Or(tx.checkNewStream(name), tx.checkSettings(name, with)); err != nil {
		return false, err
	}
	tx.newStream(name)
	return true, tx.applySettings(name, with)
}

// EditStream changes all the given settings of a stream, or none. It returns what the new Retention
// removes, now or at the next Tick, without Through.
func (tx *Tx) EditStream(name string, to StreamSettings, dryRun bool) (result Removal, err error) {
	s := tx.find(name)
	if s == nil {
		return result, ErrNoStream
	} else if err = tx.checkSettings(name, to); err == nil && to.Retention != nil {
		s, result, err = tx.measureRetention(name, *to.Retention)
	}
	through, unacked := result.Through, result.Unacked
	if err == nil && to.Retention != nil {
		var more Removal
		more, err = tx.measureBySubject(s, *to.Retention)
		result.Entries, result.Unacked = result.Entries+more.Entries, result.Unacked+more.Unacked
	}
	if result.Through = (ID{}); err != nil || dryRun {
		return result, err
	}
	if unacked > 0 && !s.importing { // a sweep would deal with all the pending entries in one hold of the lock
		if err := tx.cutThrough(s, through); err != nil {
			return result, err
		} else if tx.e.opts.Dropped != nil {
			tx.e.opts.Dropped(name, unacked)
		}
	}
	return result, tx.applySettings(name, to)
}

// GroupSettings describes a new group.
type GroupSettings struct {
	// After is the ID that its first entry must exceed. One above the stream's last ID counts as that.
	After  ID
	Filter []string
	Policy Policy
}

// Plain reports whether the group has neither a filter nor a policy.
func (s *GroupSettings) Plain() bool { return len(s.Filter) == 0 && s.Policy.isZero() }

// AddGroup creates a group with its settings, and its stream if that is missing. It reports whether
// it did. If the group exists, nothing changes.
func (tx *Tx) AddGroup(stream, group string, with GroupSettings) (created bool, _ error) {
	err := cmp.Or(checkFilters(with.Filter), with.Policy.check())
	if err != nil || tx.CheckGroup(stream, group) == nil {
		return false, err
	} else if err := tx.checkDeadLetter(stream, with.Policy.DeadLetter); err != nil {
		return false, err
	}
	start := Position{After: with.After}
	if s := tx.find(stream); s == nil || s.last.Less(with.After) {
		start = Position{End: true}
	}
	if err := tx.CreateGroup(stream, group, GroupOptions{Start: start, MakeStream: true}); err != nil {
		return false, err
	}
	return true, cmp.Or(tx.SetFilter(stream, group, with.Filter), tx.SetPolicy(stream, group, with.Policy))
}
