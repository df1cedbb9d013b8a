package core

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/internal/transfer"
)

// Inspect tells `weir import` and `weir export` about a stream's name. It is for Weir's own use.
func (tx *Tx) Inspect(stream string) transfer.Facts {
	s := tx.find(stream)
	f := transfer.Facts{State: tx.importState(s)}
	if s == nil {
		return f
	}
	m := s.mark()
	f.Source, f.Token, f.Until = m.source, m.token, m.until
	if s.aside != nil {
		f.Data = counted(f.Data, "delayed entries", s.aside.schedule.Len())
	}
	if s.records != nil {
		f.Data = counted(f.Data, "idempotency records", s.records.Records())
	}
	f.Settings = having(f.Settings, "a retention", s.retention != nil)
	f.Settings = having(f.Settings, "subjects", tx.e.Capturing(stream))
	f.Settings = having(f.Settings, "JetStream settings", s.notes.foreign())
	for _, g := range s.groups {
		f.Groups = having(f.Groups, g.name, g.notes[importNote] != "")
		of, count, copies := fmt.Sprintf(" of group %.200q", g.name), g.pending.Count, 0
		for range g.pending.Copies() {
			copies++
		}
		f.Data = counted(f.Data, "held entries"+of, int(g.held.Len()))
		f.Data = counted(f.Data, "redriven entries"+of, copies)
		f.Data = counted(f.Data, "due entries"+of, count(pending.Due)+count(pending.Offered))
		f.Data = counted(f.Data, "waiting entries"+of, count(pending.Waiting)+count(pending.Lapsed))
		f.Data = counted(f.Data, "given-up entries"+of, count(pending.Doomed))
		f.Settings = having(f.Settings, "the policy"+of, !g.policy.isZero())
		f.Settings = having(f.Settings, "the filter"+of, g.sieve != nil)
		f.Settings = having(f.Settings, "the JetStream settings"+of, g.notes.foreign())
		f.Settings = having(f.Settings, "the start at a later sequence"+of, g.next > s.entries.Next())
	}
	return f
}

func having(list []string, what string, has bool) []string {
	if has {
		return append(list, what)
	}
	return list
}

func counted(list []string, what string, n int) []string {
	return having(list, fmt.Sprint(what, ": ", n), n > 0)
}

// foreign reports whether any note is an adapter's.
func (ns notes) foreign() bool {
	for key := range ns {
		if key != importNote && key != configuredNote {
			return true
		}
	}
	return false
}

// importState takes nil for a stream that is not there.
func (tx *Tx) importState(s *stream) transfer.State {
	switch {
	case s == nil:
		return transfer.Free
	case s.marked:
		return transfer.Importing
	case s.notes[importNote] != "":
		return transfer.InUse
	case s.last != ID{} || s.aside != nil && s.aside.entries.Len() > 0 || slices.ContainsFunc(s.groups, func(g *group) bool { return g.pending.Len() > 0 }):
		return transfer.Occupied
	case slices.ContainsFunc(s.groups, func(g *group) bool { return slices.ContainsFunc(g.consumers, tx.attached) }):
		return transfer.Attached
	}
	return transfer.Free
}
