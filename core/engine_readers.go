package core

// Readers is told which waiting readers a change concerns, so that no others need to be woken.
// Its methods are called as the functions in Options are.
type Readers interface {
	// Appended is called for every new entry, also an imported one.
	Appended(stream string, entry Entry)
	// StreamReplaced is called when a stream has got or lost that name.
	StreamReplaced(stream string)
	// GroupReplaced is called when a group has been made or removed, or has a new filter.
	GroupReplaced(stream, group string)
	// GroupChanged is called for any other change to one group. how is ChangedGroup if the
	// group may have more to deliver, and otherwise ChangedPending.
	GroupChanged(stream, group string, how Change)
	// MemberFreed is called when a push member may have fewer entries outstanding.
	MemberFreed(stream, group, consumer string)
	// MemberRemoved is called when a push member has left, or its consumer has been deleted.
	MemberRemoved(stream, group, consumer string)
}

// report announces an effect that has just been applied. before is what it was applied to, and
// oldName is the name that the stream had then.
func (e *Engine) report(k kind, before effectTarget, oldName string) {
	effect, s := &effects[k], e.at.stream
	how := effect.change
	if e.wakeReaders {
		how = max(how, ChangedGroup)
	}
	if changed := e.opts.Changed; changed != nil {
		if effect.scope != anywhere {
			changed(oldName, how)
		}
		if k == makeStream || k == renameStream {
			changed(s.name, how)
		}
	}
	switch readers := e.opts.Readers; {
	case readers == nil:
	case k == appendEntry:
		readers.Appended(s.name, entryOf(s.entries.Newest()))
	case k == makeStream:
		readers.StreamReplaced(s.name)
	case k == dropStream:
		readers.StreamReplaced(oldName)
	case k == renameStream:
		readers.StreamReplaced(oldName)
		readers.StreamReplaced(s.name)
	case k == makeGroup:
		readers.GroupReplaced(s.name, e.at.group.name)
	case k == dropGroup || k == setFilter:
		readers.GroupReplaced(s.name, before.group.name)
	case effect.scope >= inGroup:
		g := before.group
		readers.GroupChanged(s.name, g.name, how)
		for owner, ok := g.pending.TakeFreed(); ok; owner, ok = g.pending.TakeFreed() {
			if c := g.owner(owner); c != nil && c.push {
				readers.MemberFreed(s.name, g.name, c.name)
			}
		}
		if k == leavePush || k == dropConsumer && before.consumer.push {
			readers.MemberRemoved(s.name, g.name, before.consumer.name)
		}
	}
}

// reportSearched announces that a group's search has ended, which has no effect of its own.
func (e *Engine) reportSearched(g *group) {
	if e.opts.Changed != nil {
		e.opts.Changed(g.stream.name, ChangedGroup)
	}
	if e.opts.Readers != nil {
		e.opts.Readers.GroupChanged(g.stream.name, g.name, ChangedGroup)
	}
}

// MayDeliver reports whether a Read at the time now could give some consumer an entry. Of the
// options it uses NoAck, Claim and MinIdle. It reads no disk and emits no effect, and returns
// true if it cannot tell. After false, Readers is told of any change that alters the answer.
// Only an entry that becomes idle enough to claim is not announced.
func (e *Engine) MayDeliver(stream, group string, opts ReadOptions, now int64) bool {
	s := e.streams[stream]
	if s == nil || s.expired(now) {
		return true
	}
	g := s.groups.get(group)
	if g == nil || g.pending.AnyDue() && !g.unkeyed() && !g.paused {
		return true
	}
	tx, budget := Tx{e: e, now: now}, searchBudget
	plan, err := tx.planRead(g, "", &ReadOptions{Count: 1, Retry: true, NoAck: opts.NoAck, Claim: opts.Claim, MinIdle: opts.MinIdle}, &budget)
	return err != nil || plan.Len()+len(plan.exhausted) > 0
}
