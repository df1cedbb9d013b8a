package core

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// StreamInfo describes a stream.
type StreamInfo struct {
	// Number distinguishes the stream from earlier streams of the same name.
	Number uint64
	Len    int64
	// Blocks is how many hold the entries. Bytes is the entries' size as stored:
	// their names and values, and about 10 bytes more for each entry and 2 for each field.
	Blocks int
	Bytes  int64
	// FirstOrdinal and LastOrdinal are those of live entries, if Len is not 0.
	FirstOrdinal, LastOrdinal uint64
	// NextOrdinal is the one that the next entry will get.
	NextOrdinal uint64
	// LastID is what a new ID must exceed. MaxDeletedID and MaxTrimmedID are the
	// greatest IDs that Delete and Trim have removed.
	LastID, MaxDeletedID, MaxTrimmedID ID
	EntriesAdded                       int64
	Groups                             int
	// Indexed says that the stream has a complete index by subject. Subjects then counts those that have entries.
	Indexed  bool
	Subjects int64
	// Delayed counts the entries that are waiting to be appended.
	Delayed int64
	// ExpiresAt is 0 if the stream does not expire.
	ExpiresAt int64
	// Sealed says that its entries cannot change. See SealStream.
	Sealed bool

	Idempotency Idempotency
	// Producers and Keys count the idempotency records held now; KeysAdded and
	// Duplicates count idempotent appends for the life of the stream.
	Producers, Keys       int
	KeysAdded, Duplicates int64
}

// Stream describes a stream.
func (tx *Tx) Stream(stream string) (StreamInfo, error) {
	s := tx.find(stream)
	if s == nil {
		return StreamInfo{}, tx.noStream(stream)
	}
	info := StreamInfo{
		Number: s.number, Len: s.entries.Len(), Blocks: s.entries.Blocks(), Bytes: s.entries.Bytes(),
		FirstOrdinal: s.entries.First(), LastOrdinal: s.entries.Last(), NextOrdinal: s.entries.Next(),
		LastID: s.last, MaxDeletedID: s.maxDeleted, MaxTrimmedID: s.maxTrimmed,
		EntriesAdded: s.added, Groups: len(s.groups), ExpiresAt: s.expiresAt, Sealed: s.sealed, Idempotency: s.idempotency(),
	}
	if s.deferred != nil {
		info.Delayed = int64(s.deferred.schedule.Len())
	}
	if x := s.completeIndex(); x != nil {
		info.Indexed, info.Subjects = true, x.Subjects()
	}
	if t := s.records; t != nil {
		info.Producers, info.Keys, info.KeysAdded, info.Duplicates = t.Producers(), t.Records(), t.Added, t.Duplicates
	}
	return info, nil
}

// GroupInfo describes a consumer group.
type GroupInfo struct {
	Name   string
	Cursor ID
	// EntriesRead is -1 when deletions or a moved cursor leave it unknown.
	EntriesRead int64
	// Lag is the number of entries that the group has yet to be given.
	Lag       int64
	Consumers int
	// Pending counts the pending entries, and Released those that have no owner.
	Pending, Released int
	// Of the pending entries, Due are for the next reader, Waiting have a delay or
	// a backoff to wait out, and GivenUp have yet to reach the dead-letter stream.
	Due, Waiting, GivenUp int
	// Held counts the entries of Lag that were passed over because their key was busy.
	Held int64
	// Removed counts the pending entries that the group's Policy knows to have left the stream.
	Removed int
	// Abandoned counts the entries in the stream that it gave up without a dead-letter stream.
	Abandoned int64
	// TrimmedUnread counts all the entries that a trim, a delete or a Retention has removed before the group was given them.
	TrimmedUnread int64
	// FirstPending and LastPending are zero while nothing is pending.
	FirstPending, LastPending ID
	Paused                    bool
}

// Groups describes a stream's groups, in the order of their names.
func (tx *Tx) Groups(name string) ([]GroupInfo, error) {
	budget, scanned := searchBudget, 0
	return pagedStream(tx, name, func(s *stream) (_ []GroupInfo, err error) {
		for ; scanned < len(s.filtered); scanned++ { // so that a new attempt does not start with the first group
			if _, err := tx.lag(s.filtered[scanned], &budget); err != nil {
				return nil, err
			}
		}
		infos := make([]GroupInfo, len(s.groups))
		for i, g := range s.groups {
			infos[i], err = tx.describe(g, &budget)
			if err != nil {
				return nil, err
			}
		}
		return infos, tx.blocksErr()
	})
}

// Group describes one group.
func (tx *Tx) Group(stream, groupName string) (GroupInfo, error) {
	budget := searchBudget
	return pagedGroup(tx, stream, groupName, func(g *group) (GroupInfo, error) {
		info, err := tx.describe(g, &budget)
		return info, cmp.Or(err, tx.blocksErr())
	})
}

func (tx *Tx) describe(g *group, budget *int) (GroupInfo, error) {
	lag, err := tx.lag(g, budget)
	released, _ := g.pending.Owned(pending.Nobody)
	first, _ := g.pending.Next(sorted.Key{})
	last, _ := g.pending.Last()
	count, held := g.pending.Count, g.held.Len()
	if g.policy.OrderBy == "" {
		held = 0 // the entries behind the cursor wait for no key
	}
	return GroupInfo{
		Name: g.name, Cursor: g.cursor, EntriesRead: g.read,
		Lag: lag, Held: held, Removed: g.pending.Len() - g.pending.Live(), Abandoned: g.abandoned.Len(), TrimmedUnread: g.trimmedUnread(),
		Due: count(pending.Due) + count(pending.Offered), Waiting: count(pending.Waiting) + count(pending.TimedOut), GivenUp: count(pending.GivenUp),
		Consumers: len(g.consumers), Pending: g.pending.Len(), Released: released,
		FirstPending: ID(first), LastPending: ID(last), Paused: g.paused,
	}, err
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Name    string
	Pending int
	// SeenAt is when it last asked for entries, and ActiveAt when it last got
	// any, or -1.
	SeenAt, ActiveAt int64
	// Attached says that it is connected as a push member, or blocked in a read.
	Attached bool
}

// Consumers describes a group's consumers, in the order of their names.
func (tx *Tx) Consumers(stream, group string) ([]ConsumerInfo, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return nil, err
	}
	tx.dependOn(g.stream.seen)
	infos := make([]ConsumerInfo, len(g.consumers))
	for i, c := range g.consumers {
		owned, _ := g.pending.Owned(c.owner)
		infos[i] = ConsumerInfo{c.name, owned, c.seen, c.active, tx.attached(c)}
	}
	return infos, nil
}

// PendingEntry describes an entry that was delivered and not acknowledged.
type PendingEntry struct {
	ID ID
	// Released entries have no Consumer and no DeliveredAt.
	Released    bool
	Consumer    string
	DeliveredAt int64
	Deliveries  int64
	// Removed is as in GroupInfo.
	Removed bool
}

// PendingOptions picks pending entries.
type PendingOptions struct {
	// Start and End are the lowest and highest ID wanted, both included.
	Start, End ID
	// Count, if above zero, is the most to return.
	Count   int64
	MinIdle int64
	// Consumer, if not nil, picks only that consumer's entries.
	Consumer *string
}

// Pending lists a group's pending entries in the order of their IDs.
func (tx *Tx) Pending(stream, group string, opts PendingOptions) (entries []PendingEntry, _ error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return nil, err
	}
	records := g.pending.From(opts.Start.key())
	if opts.Consumer != nil {
		records = g.ownedBy(*opts.Consumer, opts.Start)
	}
	picked := func(yield func(sorted.Key, *pending.Record) bool) {
		left := orAll(opts.Count)
		for id, record := range records {
			if opts.End.Less(ID(id)) || left == 0 {
				return
			} else if !tx.idleFor(record, opts.MinIdle) {
				continue
			} else if left--; !yield(id, record) {
				return
			}
		}
	}
	n := 0
	for range picked { // counting costs less than growing a long list
		n++
	}
	entries = slices.Grow(entries, n)
	for id, record := range picked {
		entry := PendingEntry{ID: ID(id), Released: true, DeliveredAt: record.Time, Deliveries: record.Count, Removed: record.Removed}
		if c := g.owner(record.Owner); c != nil {
			entry.Released, entry.Consumer = false, c.name
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
