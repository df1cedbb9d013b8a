package checker

import (
	"maps"
	"slices"
)

// streamAudit checks one stream.
type streamAudit struct {
	*audit
	name        string
	before, now stream // at the last Verify, and at this one
	sent        []sent // in between

	// checkEntries fills these in.
	values  map[id]string // of every entry that a client has been told of
	ids     map[string]id // the reverse
	present map[id]bool
}

// unrefused returns the commands of some kinds that may have taken effect.
func (s *streamAudit) unrefused(kinds ...Kind) (found []sent) {
	for _, cmd := range s.sent {
		if cmd.outcome != Refused && slices.Contains(kinds, cmd.kind) {
			found = append(found, cmd)
		}
	}
	return found
}

func (s *streamAudit) checkEntries() {
	s.values, s.ids, s.present = map[id]string{}, map[string]id{}, map[id]bool{}
	s.gather(s.before.entries)
	for _, cmd := range s.sent {
		s.gather(cmd.told)
	}
	s.gather(s.now.entries)
	for _, e := range s.now.entries {
		s.present[e.id] = true
	}
	s.checkOrigins()
	s.checkRemovals()
	s.checkRanges()
	s.checkTotals()
}

// gather adds entries to those that clients have been told of.
func (s *streamAudit) gather(entries []entry) {
	for _, e := range entries {
		if value, ok := s.values[e.id]; ok && value != e.value {
			s.report(Changed, "%s of %s has been both %s and %s", e.id, s.name, brief(value), brief(e.value))
		} else if other, ok := s.ids[e.value]; ok && other != e.id {
			s.report(Duplicate, "%s of %s has been both %s and %s", brief(e.value), s.name, other, e.id)
		} else {
			s.values[e.id], s.ids[e.value] = e.value, e.id
		}
	}
}

// checkOrigins pairs entries with appends.
func (s *streamAudit) checkOrigins() {
	unexplained := maps.Clone(s.ids)
	for _, e := range s.before.entries {
		delete(unexplained, e.value)
	}
	trims := s.unrefused(Trim)
	for _, cmd := range s.unrefused(Append) {
		if _, seen := unexplained[cmd.value]; seen {
			delete(unexplained, cmd.value)
			s.done(cmd)
		} else if cmd.outcome == Unknown && !slices.ContainsFunc(trims, func(trim sent) bool { return trim.ids[0].after(cmd.floor) }) {
			s.undone(cmd, Lost, id{})
		}
	}
	for _, value := range slices.Sorted(maps.Keys(unexplained)) {
		s.report(Phantom, "%s of %s is %s, which was refused, never sent, or gone before", unexplained[value], s.name, brief(value))
	}
}

// checkRemovals pairs the entries that are gone with deletes and trims.
func (s *streamAudit) checkRemovals() {
	removals := s.unrefused(Delete, Trim)
	for _, id := range slices.SortedFunc(maps.Keys(s.values), id.compare) {
		var covering []sent
		for _, cmd := range removals {
			if cmd.kind == Trim && cmd.ids[0].after(id) || cmd.kind == Delete && slices.Contains(cmd.ids, id) {
				covering = append(covering, cmd)
			}
		}
		switch {
		case s.present[id]:
			for _, cmd := range covering {
				s.undone(cmd, Revived, id)
			}
		case len(covering) == 0:
			s.report(Lost, "%s of %s, which was %s, is gone", id, s.name, brief(s.values[id]))
		default:
			s.done(covering...)
		}
	}
}

// checkRanges takes a read that passed over an entry for word that it was gone.
func (s *streamAudit) checkRanges() {
	for _, cmd := range s.unrefused(Range) {
		through := cmd.reach()
		for _, e := range s.now.entries {
			if !cmd.ids[0].after(e.id) && !e.id.after(through) && !cmd.returned(e.id) {
				s.report(Revived, "%s is there, though %s did not return it", e.id, cmd)
			}
		}
	}
}

// reach returns an ID up to which a read has seen all that there was to see.
func (cmd *command) reach() (through id) {
	if len(cmd.told) > 0 {
		through = cmd.told[len(cmd.told)-1].id
	}
	if cmd.outcome == Acknowledged && len(cmd.told) < cmd.count {
		through = later(through, cmd.floor)
	}
	return through
}

func (cmd *command) returned(id id) bool {
	return slices.ContainsFunc(cmd.told, func(e entry) bool { return e.id == id })
}

// checkTotals notices even the loss of an entry that a trim has covered since.
func (s *streamAudit) checkTotals() {
	if s.now.length != len(s.now.entries) {
		s.report(Miscount, "%s has %d entries and a length of %d", s.name, len(s.now.entries), s.now.length)
	}
	least, most, last := s.before.added, s.before.added, s.before.last
	for _, cmd := range s.unrefused(Append) {
		most++
		if id, seen := s.ids[cmd.value]; seen {
			least, last = least+1, later(last, id)
		}
	}
	if s.now.added < least || s.now.added > most {
		s.report(Miscount, "%s counts %d appends, and has had from %d to %d", s.name, s.now.added, least, most)
	}
	if last.after(s.now.last) || least == most && last != s.now.last {
		s.report(Miscount, "the last ID of %s is %s, and the last that it gave is %s", s.name, s.now.last, last)
	}
}
