package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirmq/weir/core/internal/bitset"
	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/idempotent"
	"github.com/weirmq/weir/core/internal/keyqueue"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/internal/subject"
)

// The state in this file changes only when an effect is applied, except for the fields that
// are marked as derived. A derived field is not logged or saved.

type stream struct {
	number  uint64 // never reused; survives a rename
	name    string
	hidden  bool   // it is an adapter's, and has only entries
	changed uint64 // the last batch that changed it
	seen    uint64 // the last batch that changed when one of its consumers was seen

	entries    block.List
	arrivals   arrivals
	last       ID
	maxDeleted ID
	maxTrimmed ID
	added      int64
	expiresAt  int64 // 0: never
	groups     byName[*group]
	numbered   []*group                      // the same, in the order of their numbers
	filtered   []*group                      // those with a filter
	filters    *subject.Trie[*subjectFilter] // those groups' filters; nil until there is one
	lastGroup  uint64

	subjects []string // from SetSubjects
	notes    notes
	sealed   bool

	records   *idempotent.Table // nil until used
	deferred  *deferredEntries  // nil until used
	bySubject *subjectIndex     // nil until used
	stored    *Retention        // what SetRetention gave it, or nil

	// These are derived.
	retention      *Retention // stored, or else the one for its name; nil if it keeps everything
	sweepAt        int64      // its time in Engine.sweeps, or 0
	importing      bool       // it is being imported
	mayHaveAcked   bool       // the next sweep must look for acknowledged entries
	sweptTo        uint64     // the ordinal at which dropSomeAcked goes on, or 0 between its passes
	index          *needIndex // nil until it is used
	indexCost      int64      // the bytes for each entry in an index by subject that did not fit, or 0
	behind         sharedCount
	unreported     bool // it is in Engine.unreported
	hasLost        bool // a Tx has removed entries that a group had not read
	saved, unsaved bool // saved: a checkpoint has it; unsaved: changed since the last checkpoint
}

func (s *stream) expired(now int64) bool { return s.expiresAt != 0 && s.expiresAt < now }

func (s *stream) timeKey(at int64) sorted.Key { return sorted.Key{Ms: uint64(at), Seq: s.number} }

// after returns the ordinal at which the entries above id start.
func (s *stream) after(p *block.Pager, id ID) uint64 {
	next, ok := id.Next()
	if !ok {
		return s.entries.Next()
	}
	return s.entries.Seek(p, next.key())
}

func (s *stream) groupIndex(number uint64) (int, bool) {
	return slices.BinarySearchFunc(s.numbered, number, func(g *group, number uint64) int { return cmp.Compare(g.number, number) })
}

// unknownRead is a group's count of entries read when that count is unknown.
const unknownRead = -1

type group struct {
	number uint64 // never reused within the stream
	name   string
	stream *stream

	cursor ID
	next   uint64 // the ordinal at which the entries above cursor start, or 0 if unknown
	read   int64
	pause  int64 // see notPaused
	paused bool  // pause is not notPaused

	skipped   ID         // it may have skipped entries up to this one; see endSkipping
	abandoned bitset.Set // ordinals that it gave up and that are in no dead-letter stream
	unreadCount

	pending   pending.List
	held      bitset.Set     // ordinals passed over by the cursor, not yet delivered
	policy    *policy        // never nil
	filter    *subjectFilter // nil without a filter
	notes     notes
	consumers byName[*consumer]
	owners    []*consumer // indexed by pending.Owner minus 1
	vacant    []pending.Owner

	// These are derived.
	unsaved       bool            // as in stream
	missedUnsaved bool            // the same for skipped and trimmedUnread
	keyQueues     *keyqueue.Index // nil until a read that searches
	usedAt        int64           // see LastUsed
	undelivered   datedEntry      // see oldestUndelivered
	totals        GroupTotals
	groupTimers
	indexed
}

func newGroup(s *stream, number uint64, name string) *group {
	return &group{number: number, name: name, stream: s, read: unknownRead, policy: noPolicy, skipped: MaxID()}
}

// start returns the ordinal at which the entries beyond the cursor start.
func (g *group) start(p *block.Pager) uint64 {
	if g.next != 0 {
		return g.next
	}
	return g.stream.after(p, g.cursor)
}

func (g *group) owner(o pending.Owner) *consumer {
	if o == pending.Nobody {
		return nil
	}
	return g.owners[o-1]
}

// nextOwner returns the number for a new consumer.
func (g *group) nextOwner() pending.Owner {
	if n := len(g.vacant); n > 0 {
		return g.vacant[n-1]
	}
	return pending.Owner(len(g.owners) + 1)
}

// addConsumer adds c to the group under that number. It returns false if the number is
// invalid, or if the number or name is taken.
func (g *group) addConsumer(c *consumer, number uint64) bool {
	if number == 0 || number > pending.MaxOwner {
		return false
	}
	for uint64(len(g.owners)) < number {
		g.owners = append(g.owners, nil)
		g.vacant = append(g.vacant, pending.Owner(len(g.owners)))
	}
	if g.owners[number-1] != nil || !g.consumers.add(c) {
		return false
	}
	c.owner, g.owners[number-1] = pending.Owner(number), c
	for i, vacant := range slices.Backward(g.vacant) {
		if vacant == c.owner {
			g.vacant = slices.Delete(g.vacant, i, i+1)
			break
		}
	}
	return true
}

type consumer struct {
	name      string
	group     *group
	owner     pending.Owner
	seen      int64
	active    int64 // -1: never
	push      bool  // connected, and is sent its entries
	transient bool  // removed once it is disconnected and owns no entries

	saved, unsaved bool // derived, as in stream
}

func (g *group) label() string    { return g.name }
func (c *consumer) label() string { return c.name }

// byName is a list kept in the order of names.
type byName[T interface{ label() string }] []T

func (l byName[T]) search(name string) (int, bool) {
	return slices.BinarySearchFunc(l, name, func(item T, name string) int { return strings.Compare(item.label(), name) })
}

func (l byName[T]) get(name string) (item T) {
	if i, ok := l.search(name); ok {
		item = l[i]
	}
	return item
}

func (l *byName[T]) add(item T) bool {
	i, exists := l.search(item.label())
	if !exists {
		*l = slices.Insert(*l, i, item)
	}
	return !exists
}

func (l *byName[T]) remove(item T) {
	if i, ok := l.search(item.label()); ok {
		*l = slices.Delete(*l, i, i+1)
	}
}
