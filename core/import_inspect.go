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
	m := s.importMark()
	f.Source, f.Token, f.Until = m.source, m.token, m.until
	if s.deferred != nil {
		f.Data = appendCount(f.Data, "delayed entries", s.deferred.schedule.Len())
	}
	if s.records != nil {
		f.Data = appendCount(f.Data, "idempotency records", s.records.Records())
	}
	f.Settings = appendIf(f.Settings, "a retention", s.retention != nil)
	f.Settings = appendIf(f.Settings, "subjects", tx.e.Capturing(stream))
	f.Settings = appendIf(f.Settings, "JetStream settings", s.notes.hasAdapterNote())
	for _, g := range s.groups {
		f.Groups = appendIf(f.Groups, g.name, g.notes[importNote] != "")
		of, count, copies := fmt.Sprintf(" of group %.200q", g.name), g.pending.Count, 0
		for range g.pending.Copies() {
			copies++
		}
		f.Data = appendCount(f.Data, "held entries"+of, int(g.held.Len()))
		f.Data = appendCount(f.Data, "redriven entries"+of, copies)
		f.Data = appendCount(f.Data, "due entries"+of, count(pending.Due)+count(pending.Offered))
		f.Data = appendCount(f.Data, "waiting entries"+of, count(pending.Waiting)+count(pending.TimedOut))
		f.Data = appendCount(f.Data, "given-up entries"+of, count(pending.GivenUp))
		f.Settings = appendIf(f.Settings, "the policy"+of, !g.policy.isZero())
		f.Settings = appendIf(f.Settings, "the filter"+of, g.filter != nil)
		f.Settings = appendIf(f.Settings, "the JetStream settings"+of, g.notes.hasAdapterNote())
		f.Settings = appendIf(f.Settings, "the start at a later sequence"+of, g.next > s.entries.Next())
	}
	return f
}

func appendIf(list []string, what string, has bool) []string {
	if has {
		return append(list, what)
	}
	return list
}

func appendCount(list []string, what string, n int) []string {
	return appendIf(list, fmt.Sprint(what, ": ", n), n > 0)
}

// hasAdapterNote reports whether any of the notes was set by an adapter.
func (ns notes) hasAdapterNote() bool {
	for key := range ns {
		if key != importNote && key != configuredNote {
			return true
		}
	}
	return false
}

// importState says whether an import may write to s. s is nil if the stream does not exist.
func (tx *Tx) importState(s *stream) transfer.State {
	switch {
	case s == nil:
		return transfer.Free
	case s.importing:
		return transfer.Importing
	case s.notes[importNote] != "":
		return transfer.InUse
	case s.last != ID{} || s.deferred != nil && s.deferred.entries.Len() > 0 || slices.ContainsFunc(s.groups, func(g *group) bool { return g.pending.Len() > 0 }):
		return transfer.Occupied
	case slices.ContainsFunc(s.groups, func(g *group) bool { return slices.ContainsFunc(g.consumers, tx.attached) }):
		return transfer.Attached
	}
	return transfer.Free
}
