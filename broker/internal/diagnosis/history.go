package diagnosis

import (
	"cmp"
	"slices"
	"sync"

	"github.com/weirmq/weir/core"
)

// SampleEvery is the usual milliseconds between two rounds of samples.
const SampleEvery = second

// All series together keep about sampleBudget samples, which is 16 MB. Each keeps from fewestSamples to mostSamples.
const (
	sampleBudget  = 400_000
	fewestSamples = 8
	mostSamples   = 180
)

// History has the last hour of every stream and group, and of their sum. It is told only of the streams that change,
// in rounds: Record for each, and then EndRound. It knows nothing until Start. It is safe for concurrent use.
type History struct {
	mu       sync.Mutex // guards the fields below
	started  int64
	streams  map[string]*streamRecord
	whole    series
	sum      Sample               // of all streams, for the next sample of whole
	active   map[*series]struct{} // those that have older samples
	highest  uint64               // of the streams' numbers
	known    uint64               // highest, as of the last round
	roundAt  int64                // when the last round began, or 0
	expireAt int64
	expired  int // the size of active after the last expiry
}

type streamRecord struct {
	series
	core.StreamProgress
	groups []*groupRecord // by number
}

type groupRecord struct {
	series
	core.GroupProgress
	past
}

// past is what the rules need to know of a group's history, besides its samples. Times are those of samples.
type past struct {
	// inherited says that the group had been in use before the History began.
	inherited bool
	// progressAt is when it last took or settled an entry, or had no reason to.
	progressAt int64
	// rhythm is the longest that it has lately gone without progress.
	rhythm rhythm
	growth growth
	// oldestAt is since when the same entry has been the first pending one, and givenUpAt since when entries have
	// waited for the dead-letter stream.
	oldestAt, givenUpAt int64
	// grewAt is when it last gained a consumer.
	grewAt int64
	// lostAt is when it last lost entries unread, or 0. lostLately counts those lost without an hour's break until then.
	lostAt, lostLately int64
}

// growth is how a group's lag has risen since it last settled an entry, or had none to settle.
type growth struct {
	since, from             int64 // that time, and the lag then
	firstRiseAt, lastRiseAt int64
}

// Start must be called once, before any round, with the highest number that a stream has had. The first round must
// include every stream.
func (h *History) Start(now int64, highest uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.highest, h.known = highest, highest
	h.started, h.whole.latest.At, h.streams, h.active = now, now, map[string]*streamRecord{}, map[*series]struct{}{}
}

// Record takes the state of a stream that may have changed, and of all its groups in the order of their numbers.
func (h *History) Record(now int64, name string, stream core.StreamProgress, groups []core.GroupProgress) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.streams[name]
	if s != nil && s.Number != stream.Number {
		h.forget(name, s)
		s = nil
	}
	if stream.Number == 0 {
		return
	}
	// A stream that existed before, perhaps under another name, starts as it is. A new one starts from nothing.
	existed := s == nil && stream.Number <= h.known
	began := max(h.roundAt, h.started)
	if s == nil {
		s = &streamRecord{series: series{latest: Sample{At: began}}}
		h.streams[name], h.highest = s, max(h.highest, stream.Number)
		if existed {
			s.StreamProgress = stream
		}
	}
	appended := stream.Appended - s.Appended
	next := Sample{At: now, Appended: s.latest.Appended + appended, Settled: s.latest.Settled}
	s.groups = h.match(s.groups, groups, began)
	for i, g := range s.groups {
		if existed {
			g.GroupProgress, g.inherited = groups[i], groups[i].HasRead || groups[i].Consumers > 0
			g.latest.Lag, g.latest.Pending = groups[i].Lag, groups[i].Pending
			if g.growth = (growth{since: now, from: g.Lag}); h.roundAt == 0 {
				g.TrimmedUnread -= g.TrimmedLately // retention may have run since Start
			}
		}
		sample := g.advance(now, groups[i], appended)
		next = next.plus(1, Sample{Settled: sample.Settled - g.latest.Settled, Lag: sample.Lag, Pending: sample.Pending})
		h.add(&g.series, sample)
	}
	h.sum, s.StreamProgress = h.sum.plus(1, next).plus(-1, s.latest), stream
	if existed {
		s.latest = next.at(began)
	}
	h.add(&s.series, next)
}

// match returns a record for each group. It reuses the old ones, and forgets those of groups that are gone.
func (h *History) match(old []*groupRecord, groups []core.GroupProgress, began int64) []*groupRecord {
	kept := slices.DeleteFunc(old, func(g *groupRecord) bool {
		_, found := slices.BinarySearchFunc(groups, g.Number, func(p core.GroupProgress, n uint64) int { return cmp.Compare(p.Number, n) })
		if !found {
			delete(h.active, &g.series)
		}
		return !found
	})
	for len(kept) < len(groups) { // new groups have the highest numbers
		kept = append(kept, &groupRecord{series: series{latest: Sample{At: began}}, past: past{progressAt: began, oldestAt: began, givenUpAt: began}})
	}
	return kept
}

func (h *History) forget(name string, s *streamRecord) {
	h.match(s.groups, nil, 0)
	h.sum = h.sum.plus(-1, Sample{Lag: s.latest.Lag, Pending: s.latest.Pending})
	delete(h.active, &s.series)
	delete(h.streams, name)
}

// advance moves a group's record on to its new state, and returns the sample for that.
func (g *groupRecord) advance(now int64, next core.GroupProgress, appended int64) Sample {
	was := g.GroupProgress
	g.GroupProgress = next
	taken, lost := next.Taken-was.Taken, next.TrimmedUnread-was.TrimmedUnread
	settled := max(taken-(next.Pending-was.Pending), 0)
	if next.Filtered {
		appended = min(max(next.Lag-was.Lag+taken+lost, 0), appended)
	}
	if was.Lag+was.Pending == 0 || was.Paused {
		g.progressAt = now
	} else if taken > 0 || settled > 0 {
		if was.Pending > 0 {
			g.rhythm.learn(now - g.progressAt)
		}
		g.progressAt = now
	}
	if settled > 0 || was.Paused || was.Pending == 0 && (was.Lag == 0 || taken > 0) || next.Consumers > was.Consumers {
		g.growth = growth{since: now, from: next.Lag}
	} else if next.Lag > was.Lag {
		g.growth.firstRiseAt, g.growth.lastRiseAt = cmp.Or(g.growth.firstRiseAt, now), now
	}
	if next.Oldest != was.Oldest || was.Paused {
		g.oldestAt = now
	}
	if was.GivenUp == 0 || next.GivenUp < was.GivenUp {
		g.givenUpAt = now
	}
	if next.Consumers > was.Consumers {
		g.grewAt = now
	}
	if lost > 0 {
		if now-g.lostAt > hour {
			g.lostLately = 0
		}
		g.lostAt, g.lostLately = now, g.lostLately+lost
	}
	return Sample{now, g.latest.Appended + appended, g.latest.Settled + settled, next.Lag, next.Pending}
}

func (h *History) add(s *series, next Sample) {
	if next.at(0) == s.latest.at(0) {
		return
	} else if s.older == nil {
		h.active[s] = struct{}{}
	}
	s.add(next, h.roundAt, h.limit(s))
}

// limit returns how many samples a series may keep.
func (h *History) limit(s *series) int {
	if s == &h.whole {
		return mostSamples
	}
	return min(max(sampleBudget/(len(h.active)+1), fewestSamples), mostSamples)
}

// EndRound samples the sum of all streams, and drops old samples now and then.
func (h *History) EndRound(now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.roundAt == 0 {
		h.whole.latest = Sample{At: h.started, Lag: h.sum.Lag, Pending: h.sum.Pending}
	}
	h.add(&h.whole, h.sum.at(now))
	h.known, h.roundAt = h.highest, now
	if now < h.expireAt && len(h.active) <= h.expired+h.expired/4 {
		return
	}
	for s := range h.active {
		if s.expire(now, h.limit(s)); s.older == nil {
			delete(h.active, s)
		}
	}
	h.expireAt, h.expired = now+5*minute, len(h.active)
}

// Whole returns the last hour of the sum of all streams, the oldest sample first.
func (h *History) Whole(now int64) []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.whole.between(now-hour, now)
}

// Of is Whole for a stream, or for its group with that number unless that is 0. It returns nil if there is no record.
func (h *History) Of(now int64, stream string, group uint64) []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	if g := h.group(stream, group); g != nil {
		return g.between(now-hour, now)
	} else if s := h.streams[stream]; s != nil && group == 0 {
		return s.between(now-hour, now)
	}
	return nil
}

func (h *History) group(stream string, number uint64) *groupRecord {
	if s := h.streams[stream]; s != nil {
		if i, ok := slices.BinarySearchFunc(s.groups, number, func(g *groupRecord, n uint64) int { return cmp.Compare(g.Number, n) }); ok {
			return s.groups[i]
		}
	}
	return nil
}

// recall fills in what the History knows of a group.
func (h *History) recall(g *Group) {
	h.mu.Lock()
	defer h.mu.Unlock()
	g.started = h.started
	record := h.group(g.Stream, g.Progress.Number)
	if record == nil { // it has been made since the last round
		record = &groupRecord{past: past{progressAt: g.Now, oldestAt: g.Now, givenUpAt: g.Now}}
	} else if g.backlog() > 0 && record.latest.At > g.Now-longestTrend {
		g.samples = record.between(g.Now-longestTrend, g.Now)
	}
	current := *record // the group may have changed since the last round
	current.advance(g.Now, g.Progress, 0)
	g.past = current.past
}
