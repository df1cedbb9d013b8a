package server

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/core"
)

const (
	// searchAtOnce is about the most nodes and topics that one step looks at.
	searchAtOnce = 16_384
	// shortSearch is the most nodes that a SUBSCRIBE looks at without waiting for Server.longWork.
	shortSearch = 256
)

// retainedSearch finds the retained messages that match a filter, oldest first, in as many steps as that takes.
//
// A filter that leads to a small part of the tree gets all its messages from there. Any other looks through
// retainedTree.inOrder, only as far as its next messages. So its memory does not depend on how many match.
type retainedSearch struct {
	filter string
	found  []*retained // not yet sent
	rest   []*retained // not yet looked at; part of retainedTree.inOrder
	next   uint64      // the first ordinal that has not been looked at
	// removals is retainedTree.removals when rest was set.
	removals uint64
}

// search starts a search for a session, and returns the number of nodes that it has visited.
func (t *retainedTree) search(s *session, filter string) (_ *retainedSearch, nodes int) {
	f, effort := &retainedSearch{filter: filter}, searchAtOnce
	t.root.walk(levelsOf(filter), 0, &effort, func(r *retained) { f.found = append(f.found, r) })
	if effort < 0 {
		f.found = nil
	} else if len(t.inOrder) > 0 {
		f.next = t.inOrder[len(t.inOrder)-1].slot.Ordinal + 1
	}
	f.found = slices.DeleteFunc(f.found, func(r *retained) bool { return !f.matches(s, r) })
	slices.SortFunc(f.found, byOrdinal)
	return f, searchAtOnce - effort
}

func (f *retainedSearch) matches(s *session, r *retained) bool {
	return mqtttopic.Match(f.filter, r.topic) && s.hearsTopic(r.topic)
}

// catchUp makes the search cover the messages that are retained now.
func (f *retainedSearch) catchUp(t *retainedTree) {
	at, _ := slices.BinarySearchFunc(t.inOrder, &retained{slot: core.Slot{Ordinal: f.next}}, byOrdinal)
	f.rest, f.removals = t.inOrder[at:], t.removals
}

// wasGone reports whether a message was gone at the last catchUp. If it was replaced, the search covers the replacement.
func (f *retainedSearch) wasGone(r *retained) bool { return r.removal != 0 && r.removal <= f.removals }

// advance goes on until found has the wanted number of messages, or there are no more. It reports false if it has
// used up its effort before that.
func (f *retainedSearch) advance(s *session, wanted int, effort *int) bool {
	for ; len(f.rest) > 0 && len(f.found) < wanted; f.rest = f.rest[1:] {
		*effort--
		if *effort < 0 {
			return false
		}
		r := f.rest[0]
		f.next = r.slot.Ordinal + 1
		if !f.wasGone(r) && f.matches(s, r) {
			f.found = append(f.found, r)
		}
	}
	return true
}

// first returns an ordinal before which nothing remains to be sent, or 0 if nothing remains at all.
func (f *retainedSearch) first() uint64 {
	if len(f.found) > 0 {
		return f.found[0].slot.Ordinal
	} else if len(f.rest) > 0 {
		return f.rest[0].slot.Ordinal
	}
	return 0
}

// searchIsLong reports whether a SUBSCRIBE has to look at more than shortSearch nodes.
func (t *retainedTree) searchIsLong(p *subscribeRequest) bool {
	effort := shortSearch
	for i := 0; i < len(p.filters) && effort >= 0; i++ {
		if r := &p.filters[i]; r.wantsRetained() {
			t.root.walk(levelsOf(r.Filter), 0, &effort, func(*retained) {})
		}
	}
	return effort < 0
}

// findRetained does one step's part of finding the first retained messages of a SUBSCRIBE, and reports whether it
// has finished.
func (s *session) findRetained(p *subscribeRequest) bool {
	t, effort, pending := &s.state.retained, searchAtOnce, 0
	for _, f := range s.pendingRetained {
		pending += len(f.found) + min(len(f.rest), searchAtOnce)
	}
	for ; p.searched < len(p.filters); p.searched++ {
		r := &p.filters[p.searched]
		switch {
		case !r.wantsRetained():
			continue
		case effort < 0:
			return false
		case r.retained != nil:
		case pending+p.nodes >= retainedEffort:
			r.err = fmt.Errorf("%w: the filters before this one have looked at %d levels of retained topics", core.ErrFull, retainedEffort)
			continue
		default:
			var nodes int
			r.retained, nodes = t.search(s, r.Filter)
			effort, p.nodes = effort-nodes, p.nodes+nodes
		}
		r.retained.catchUp(t)
		if !r.retained.advance(s, retainedAtOnce-p.found, &effort) {
			return false
		}
		p.found += len(r.retained.found)
	}
	return true
}
