package core

// Each group counts the entries that were trimmed or deleted before it read them. A group that is behind the
// front of its stream misses every trimmed entry. All such groups share one counter in the stream,
// so a trim does no work for them.

import (
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// unread says, for each group, how many entries of a run at the front of a stream the group
// has not received.
type unread struct {
	front  front
	behind bool // some group is behind the whole run
	others []groupCount
}

type groupCount struct {
	group *group
	n     int64
}

// front is where a stream starts: the first entry's ordinal, and a lower bound for its ID.
type front struct {
	ordinal uint64
	lowest  ID
}

// sharedCount is a stream's counter for the groups that are behind. It is derived.
type sharedCount struct {
	front   front // every group that shares the counter is behind this
	groups  int
	entries int64
}

// unreadCount is a group's count of entries that were trimmed before it read them.
type unreadCount struct {
	ownUnread int64

	// These are derived.
	countedBehind  bool  // it shares the stream's counter
	sharedBefore   int64 // what that counter held before this group's share began
	reportedUnread int64 // see Engine.ReportTrimmedUnread
	earlierUnread  int64 // its count when stream.hasLost was set
}

func (g *group) trimmedUnread() int64 {
	if g.countedBehind {
		return g.ownUnread + g.stream.behind.entries - g.sharedBefore
	}
	return g.ownUnread
}

func (g *group) addUnread(n int64) {
	g.ownUnread += n
	g.unsaved, g.missedUnsaved = true, true
}

// takeShare moves the group's share of the stream's counter to its own.
func (g *group) takeShare() {
	if n := g.trimmedUnread() - g.ownUnread; n != 0 {
		g.sharedBefore += n
		g.addUnread(n)
	}
}

// leaveBehind stops the group from sharing the stream's counter, until a trim finds it behind again.
func (g *group) leaveBehind() {
	if g.countedBehind {
		g.takeShare()
		g.countedBehind = false
		g.stream.behind.groups--
	}
}

// behind reports whether the group certainly needs every entry from f on. One countBehind
// effect covers all such groups, so idle groups do not add to what an append logs.
func (g *group) behind(f front) bool {
	return g.filter == nil && g.held.Len() == 0 && (g.next != 0 && g.next <= f.ordinal || g.next == 0 && g.cursor.Less(f.lowest))
}

// shareCount makes exactly those groups share the stream's counter that are behind f.
func (s *stream) shareCount(f front) {
	// A front is usually beyond the one before it, but another leader may know a looser bound.
	if f.ordinal < s.behind.front.ordinal || f.lowest.Less(s.behind.front.lowest) {
		for _, g := range s.groups {
			g.needsChanged()
		}
	}
	s.behind.front = f
	for g := range s.groupsThat(func(n *needs) bool { return n.uncounted.reaches(f.ordinal, f.lowest) }) {
		if !g.countedBehind && g.behind(f) {
			g.countedBehind, g.sharedBefore = true, s.behind.entries
			s.behind.groups++
			g.refreshLeaf()
		}
	}
}

func (tx *Tx) unreadIn(s *stream, run block.Run) unread {
	if run.N == 0 || len(s.groups) == 0 {
		return unread{}
	}
	segment, _ := s.entries.FirstSegment(run.First)
	f, last := front{s.entries.First(), higher(ID(segment.Lowest), s.behind.front.lowest)}, ID(run.LastID)
	if s.shareCount(f); s.needs().uncounted.cursor.Less(last) {
		// A cursor may lie between the start of the first block and its first live entry.
		first, _ := s.entries.At(&tx.pager, f.ordinal, block.WithoutFields)
		f.lowest = higher(f.lowest, ID(first.ID))
		s.shareCount(f)
	}
	missed := unread{front: f, behind: s.behind.groups > 0}
	for g := range s.groupsThat(func(n *needs) bool {
		return n.uncounted.reaches(run.Last, last) || n.unscanned || n.listedIn(run.First, run.Last)
	}) {
		n := g.held.Count(run.First, run.Last)
		if !g.countedBehind && g.cursor.Less(last) {
			n += tx.countAhead(g, run.Last+1)
		}
		if n > 0 {
			missed.others = append(missed.others, groupCount{g, n})
		}
	}
	return missed
}

// countAhead counts a group's entries from its cursor up to an ordinal.
func (tx *Tx) countAhead(g *group, end uint64) int64 {
	s, sf, start := g.stream, g.filter, g.start(&tx.pager)
	if sf == nil {
		return s.entries.Count(start, end)
	}
	tx.scanForTrim(g, start, end)
	return sf.matches.Count(start, end-1) + s.entries.Count(max(start, sf.scannedTo), end)
}

func (tx *Tx) countUnread(s *stream, n int64, missed unread) {
	if !missed.behind && missed.others == nil {
		return
	}
	if !s.hasLost {
		s.hasLost = true
		for _, g := range s.groups {
			g.earlierUnread = g.trimmedUnread()
		}
	}
	if !s.unreported && tx.e.opts.TrimmedUnread != nil {
		s.unreported, tx.e.unreported[s.number] = true, s
		for _, g := range s.groups {
			g.reportedUnread = g.trimmedUnread()
		}
	}
	for _, m := range missed.others {
		tx.inGroup(m.group).do(countUnread, uint64(m.n))
	}
	if f := missed.front; missed.behind {
		tx.in(s).do(countBehind, f.ordinal, f.lowest.Ms, f.lowest.Seq, uint64(n))
	}
}

func (e *Engine) countUnread(r *wire.Reader) { e.at.group.addUnread(r.Int()) }

func (e *Engine) countBehind(r *wire.Reader) {
	s := e.at.stream
	s.shareCount(front{r.Number(), ID(r.ID())})
	s.behind.entries += r.Int()
}

// ReportTrimmedUnread calls Options.TrimmedUnread for each group that has missed entries since
// the last call. Entries that were trimmed by Apply are left out.
func (e *Engine) ReportTrimmedUnread() {
	for _, s := range e.unreported {
		e.reportStream(s)
	}
}

func (e *Engine) reportStream(s *stream) {
	if s.unreported {
		for _, g := range s.groups {
			e.reportGroup(g)
		}
		s.unreported = false
		delete(e.unreported, s.number)
	}
}

func (e *Engine) reportGroup(g *group) {
	if n := g.trimmedUnread() - g.reportedUnread; n > 0 && g.stream.unreported {
		e.opts.TrimmedUnread(g.stream.name, g.name, n)
	}
}
