package core

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/subject"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// modelEntry is an entry as the model of a stream with subjects keeps it.
type modelEntry struct {
	id       ID
	ordinal  uint64
	subject  string
	arrived  int64
	expiry   int64 // 0 for none, or KeepForever
	noMarker bool
}

// subjectModel runs random operations on the stream s, and predicts which entries they leave. The group g reads it.
type subjectModel struct {
	*rig
	random    *rand.Rand
	entries   []modelEntry
	retention Retention
	markerTTL int64
	next      uint64
	cursor    uint64 // the last ordinal that g has read
	pending   map[uint64]bool
	unread    int64 // entries that left before g read them
}

// scan returns the stream's entries, read from its blocks.
func (r *rig) scan(stream string) (entries []modelEntry) {
	all, err := r.tx().Range(stream, RangeOptions{End: MaxID()})
	r.must(err)
	for e, err := range all.All() {
		r.must(err)
		entries = append(entries, modelEntry{id: e.ID, ordinal: e.Ordinal, subject: subjectOf(stream, e.fields)})
	}
	return entries
}

func matching(entries []modelEntry, filters ...string) (ordinals []uint64) {
	for _, e := range entries {
		if slices.ContainsFunc(filters, func(filter string) bool { return subject.Match(filter, e.subject) }) {
			ordinals = append(ordinals, e.ordinal)
		}
	}
	return ordinals
}

func randomSubject(random *rand.Rand, wildcards ...string) string {
	if random.IntN(12) == 0 {
		return "s"
	}
	tokens := []string{"k", fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(1 + random.IntN(80)))}[:2+min(random.IntN(8), 1)]
	for i := range tokens {
		if len(wildcards) > 0 && random.IntN(3) == 0 {
			if tokens[i] = wildcards[random.IntN(len(wildcards))]; tokens[i] == ">" {
				return strings.Join(tokens[:i+1], ".")
			}
		}
	}
	return strings.Join(tokens, ".")
}

func (r *rig) viewed(v *View) (ordinals []uint64) {
	for more := true; more; {
		before := len(ordinals)
		searching, err := r.tx().ReadView(v, ReadOptions{Count: 50}, func(c Candidate) bool { ordinals = append(ordinals, c.Ordinal); return true })
		r.must(err)
		more = searching || len(ordinals) > before
	}
	return ordinals
}

// checkQueries compares every kind of query by subject with a scan.
func (r *rig) checkQueries(random *rand.Rand, stream string) {
	r.t.Helper()
	entries, filters := r.scan(stream), []string{randomSubject(random, "*", "*", ">"), randomSubject(random, "*", ">")}[random.IntN(2):]
	want := matching(entries, filters...)
	last, err := r.tx().Last(stream, filters)
	r.must(err)
	expect(r.t, last.Ordinal, slices.Max(append(want, 0)))

	view, err := r.tx().NewView(stream, 1, filters)
	r.must(err)
	expect(r.t, show(r.tx().ViewLag(view, false)), show(len(want), nil))
	expect(r.t, show(r.viewed(view)), show(want))

	counts, lasts, through := map[string]int64{}, map[string]uint64{}, random.Uint64N(last.Ordinal+1)+1
	for _, e := range entries {
		if subject.Match(filters[0], e.subject) {
			counts[e.subject]++
		}
		if e.ordinal <= through && slices.Contains(want, e.ordinal) {
			lasts[e.subject] = e.ordinal
		}
	}
	var page []SubjectCount
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if 2 <= i && i < 150 {
			page = append(page, SubjectCount{name, counts[name]})
		}
	}
	expect(r.t, show(r.tx().SubjectCounts(stream, filters[0], 2, 148)), show(page, len(counts), nil))

	latest, err := r.tx().LastOfEach(stream, filters, through)
	r.must(err)
	view, err = r.tx().NewLastView(latest)
	r.must(err)
	later := slices.DeleteFunc(want, func(ordinal uint64) bool { return ordinal <= through })
	expect(r.t, show(r.viewed(view)), show(append(slices.Sorted(maps.Values(lasts)), later...)))
}

func (m *subjectModel) needed(e modelEntry) bool { return e.ordinal > m.cursor || m.pending[e.ordinal] }

// remove takes entries out of the model.
func (m *subjectModel) remove(gone func(modelEntry) bool) {
	m.entries = slices.DeleteFunc(m.entries, func(e modelEntry) bool {
		if gone(e) && e.ordinal > m.cursor {
			m.unread++
		}
		return gone(e)
	})
}

func (m *subjectModel) on(subject string) []modelEntry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e modelEntry) bool { return e.subject != subject })
}

func (m *subjectModel) append() {
	name, r := randomSubject(m.random), m.retention
	life := []Lifetime{{}, {}, {}, {}, {TTL: 1 + m.random.Int64N(900)}, {TTL: 300, NoMarker: true}, {TTL: KeepForever}, {Rollup: RollupSubject}}[m.random.IntN(8)]
	if m.random.IntN(500) == 0 {
		life.Rollup = RollupAll
	}
	entry := fields(SubjectField, name, "v", strings.Repeat("v", m.random.IntN(2)*m.random.IntN(2000)))
	if name == "s" && m.random.IntN(2) == 0 {
		entry = entry[2:]
	}
	replaced := m.on(name)
	switch life.Rollup {
	case RollupAll:
		replaced = slices.Clone(m.entries)
	case NoRollup:
		replaced = replaced[:min(max(int64(len(replaced))+1-orAll(r.MaxPerSubject), 0), int64(len(replaced)))]
	}
	if r.KeepUnacked && life.Rollup == RollupSubject && int64(len(replaced)) > partItems {
		return // its first part alone decides whether it is refused
	}
	kept := slices.DeleteFunc(slices.Clone(m.entries), func(e modelEntry) bool { return slices.Contains(replaced, e) })
	replaced = append(replaced, kept[:min(max(int64(len(kept))+1-orAll(r.MaxEntries), 0), int64(len(kept)))]...)
	if life.Rollup == RollupSubject && int64(len(m.on(name))) > partItems && r.MaxEntries > 0 {
		return // the stream is over max_entries until the rollup has ended
	}

	id, err := m.tx().Append("s", entry, AppendOptions{Lifetime: life})
	if len(replaced) > 0 && (r.RefusePerSubject && life.Rollup == NoRollup || r.KeepUnacked && slices.ContainsFunc(replaced, m.needed)) {
		if expect(m.t, errors.Is(err, ErrFull), true); !r.KeepUnacked {
			expect(m.t, errors.Is(err, ErrSubjectFull), true)
		}
		return
	}
	m.must(err)
	m.remove(func(e modelEntry) bool { return slices.Contains(replaced, e) })
	if life.TTL > 0 && r.MaxPerSubject != 1 {
		life.TTL = max(life.TTL, m.markerTTL)
	}
	if life.TTL > 0 {
		life.TTL += m.now
	}
	m.entries, m.next = append(m.entries, modelEntry{id, m.next, name, m.now, life.TTL, life.NoMarker}), m.next+1
}

// pass lets time pass. Subjects that expire together may leave their markers in any order.
func (m *subjectModel) pass(ms int64) {
	m.e.planSweep(m.e.streams["s"], 1) // so that max_age is exact
	if x := m.e.streams["s"].bySubject; x != nil && m.retention.KeepUnacked {
		ms += x.retryAt(0)
	}
	m.tick(ms)
	mustMark, mayMark, blocked := map[string]bool{}, map[string]bool{}, false
	expired := map[uint64]bool{}
	for _, e := range m.entries {
		protected := m.retention.KeepUnacked && m.needed(e)
		aged := m.retention.MaxAge > 0 && e.arrived <= m.now-m.retention.MaxAge && e.expiry != KeepForever
		blocked = blocked || aged && protected
		if expired[e.ordinal] = !protected && (aged && !blocked || 0 < e.expiry && e.expiry <= m.now); m.markerTTL > 0 {
			must, seen := mustMark[e.subject]
			mustMark[e.subject] = (must || !seen) && expired[e.ordinal] && !e.noMarker
			mayMark[e.subject] = mayMark[e.subject] || !e.noMarker
		}
	}
	m.remove(func(e modelEntry) bool { return expired[e.ordinal] })
	for _, e := range m.scan("s") {
		if e.ordinal >= m.next {
			expect(m.t, mayMark[e.subject] && len(m.on(e.subject)) == 0, true)
			delete(mustMark, e.subject)
			m.entries, m.next = append(m.entries, modelEntry{e.id, m.next, e.subject, m.now, m.now + m.markerTTL, true}), m.next+1
		}
	}
	for name, must := range mustMark {
		if must {
			m.t.Fatalf("%s has left no marker", name)
		}
	}
}

func (m *subjectModel) consume() {
	d, err := m.tx().Read("s", "g", "c", ReadOptions{Count: 1 + m.random.Int64N(40)})
	m.must(err)
	for e, err := range d.New.All() {
		m.must(err)
		m.cursor, m.pending[e.Ordinal] = e.Ordinal, true
	}
	var ids []ID
	m.remove(func(e modelEntry) bool {
		if m.pending[e.ordinal] && (e.ordinal+m.next)%4 != 0 {
			ids = append(ids, e.id)
			return m.retention.DropAcked
		}
		return false
	})
	for _, e := range m.entries {
		m.pending[e.ordinal] = m.pending[e.ordinal] && !slices.Contains(ids, e.id)
	}
	_, err = m.tx().Ack("s", "g", ids)
	if m.must(err); m.retention.KeepUnacked {
		m.pass(0) // expired entries that were kept go at some point
	}
}

// removeSome removes entries in one of the ways that a client can.
func (m *subjectModel) removeSome() {
	if len(m.entries) == 0 {
		return
	}
	pick, front := m.entries[m.random.IntN(len(m.entries))], m.entries[m.random.IntN(len(m.entries)/8+1)]
	var err error
	switch m.random.IntN(4) {
	case 0:
		_, err = m.tx().Delete("s", []ID{pick.id}, KeepRefs)
		m.remove(func(e modelEntry) bool { return e == pick })
	case 1:
		_, err = m.tx().Trim("s", TrimOptions{By: ByMinID, MinID: front.id})
		m.remove(func(e modelEntry) bool { return e.ordinal < front.ordinal })
	case 2:
		unread := m.unread
		_, err = m.tx().Purge("s", PurgeOptions{Through: front.id})
		m.remove(func(e modelEntry) bool { return e.ordinal <= front.ordinal })
		m.unread = unread
	default:
		filter, below, keep := randomSubject(m.random, "*"), pick.ordinal*m.random.Uint64N(2), m.random.IntN(3)
		gone := matching(m.entries, filter)
		gone = slices.DeleteFunc(gone[:max(len(gone)-keep, 0)], func(ordinal uint64) bool { return below != 0 && ordinal >= below })
		expect(m.t, show(m.tx().PurgeSubject("s", filter, below, int64(keep))), show(len(gone), nil))
		m.remove(func(e modelEntry) bool { return slices.Contains(gone, e.ordinal) })
	}
	m.must(err)
}

// lowerLimit sets a max_per_subject that some subjects may exceed.
func (m *subjectModel) lowerLimit() {
	m.retention.MaxPerSubject = 1 + m.random.Int64N(4)
	removal, err := m.tx().EditStream("s", StreamSettings{Retention: &m.retention}, false)
	m.must(err)
	before, counts, over := len(m.entries), map[string]int64{}, map[uint64]bool{}
	for _, e := range slices.Backward(m.entries) {
		counts[e.subject]++
		over[e.ordinal] = counts[e.subject] > m.retention.MaxPerSubject
	}
	m.remove(func(e modelEntry) bool { return over[e.ordinal] })
	expect(m.t, removal.Entries, int64(before-len(m.entries)))
}

func (m *subjectModel) compare(r *rig) {
	m.t.Helper()
	var want []modelEntry
	for _, e := range m.entries {
		want = append(want, modelEntry{id: e.id, ordinal: e.ordinal, subject: e.subject})
	}
	if got := r.scan("s"); !slices.Equal(got, want) {
		m.t.Fatalf("the stream has\n%v\nand the model\n%v", got, want)
	}
	expect(m.t, r.group().TrimmedUnread, m.unread)
}

// TestSubjectsAgreeWithAModel runs on a leader whose blocks are often cold, and which restarts now and then. A follower
// applies its batches.
func TestSubjectsAgreeWithAModel(t *testing.T) {
	testserver.SkipIfShort(t)
	useSmallParts(t)
	const steps = 500
	for seed, retention := range []Retention{
		{}, {MaxPerSubject: 1}, {MaxPerSubject: 3, MaxEntries: 40}, {MaxPerSubject: 2, RefusePerSubject: true},
		{MaxPerSubject: 2, KeepUnacked: true}, {MaxPerSubject: 4, MaxAge: 1500}, {MaxAge: 2000}, {MaxPerSubject: 2, DropAcked: true},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &subjectModel{rig: newRig(t), random: rand.New(rand.NewPCG(uint64(seed), 0)), retention: retention, next: 1, pending: map[uint64]bool{}}
			m.fill(0)
			m.must(m.tx().SetRetention("s", retention))
			if seed%2 == 1 {
				m.markerTTL = 400
				m.must(m.tx().SetExpiryMarker("s", fields("marker", "1"), m.markerTTL))
			}
			follower := newRig(t)
			for step := range steps {
				switch roll := m.random.IntN(100); {
				case roll < 80:
					m.append()
				case roll < 88:
					m.consume()
				case roll < 92:
					m.removeSome()
				case roll < 93 && step > steps/2 && !retention.KeepUnacked && !retention.DropAcked:
					m.lowerLimit()
				case roll < 96:
					m.checkQueries(m.random, "s")
				default:
					m.pass(m.random.Int64N(300))
				}
				m.tick(0)
				if m.seal(); step%16 == 0 {
					m.compare(m.rig)
					m.evict(someFiles(m.random, m.rig)...)
				} else if m.random.IntN(60) == 0 {
					m.restart()
				}
			}
			for i, batch := range m.log {
				follower.log = append(follower.log, batch)
				if follower.must(follower.e.Apply(batch)); i%50 == 0 {
					follower.evict()
				}
			}
			follower.now = m.now
			for range 2 {
				expect(t, follower.tx().IndexUsage().Memory, m.tx().IndexUsage().Memory)
				m.compare(follower)
				follower.checkQueries(m.random, "s")
				follower.restart()
			}
		})
	}
}
