package core

import (
	"iter"
	"maps"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// StreamProgress is how far a stream has come.
type StreamProgress struct {
	// Number is as in StreamInfo, and 0 if the stream does not exist.
	Number uint64
	// Appended counts all the entries that the stream has had. Unlike EntriesAdded, no client can set it.
	Appended int64
}

// GroupProgress is how far a group has come. It is cheap to get, because it never needs the disk.
type GroupProgress struct {
	// Number distinguishes the group from earlier groups of its stream. It is 0 if the group does not exist.
	Number uint64
	// Lag is as in GroupInfo, but counts too much while it depends on entries that only the disk has.
	Lag, Pending, GivenUp, Consumers, TrimmedUnread int64
	// TrimmedLately is the part of TrimmedUnread that was neither restored nor applied from a log.
	TrimmedLately int64
	// Taken counts first deliveries since the Engine was made.
	Taken int64
	// Oldest is the first pending entry. It is zero if there is none, or if that entry is in a backoff or given up.
	Oldest ID
	// UsedAt is when a consumer last read, acknowledged, stopped waiting or left. It is 0 if none has since the
	// Engine was made.
	UsedAt int64
	// HasRead says that the group's cursor has left the beginning.
	HasRead, Filtered, Paused bool
}

// StreamNames yields the name of every stream, in no order. The Engine may change between two names, as a map may.
func (e *Engine) StreamNames() iter.Seq[string] { return maps.Keys(e.streams) }

// LastStreamNumber returns the highest number that a stream has had.
func (e *Engine) LastStreamNumber() uint64 { return e.lastNumber }

// Progress describes a stream, and appends to groups those of its groups whose numbers exceed after. It appends them
// in the order of their numbers, and no more than limit. It reads no disk and emits no effect.
func (e *Engine) Progress(stream string, groups []GroupProgress, after uint64, limit int) (StreamProgress, []GroupProgress) {
	s := e.streams[stream]
	if s == nil {
		return StreamProgress{}, groups
	}
	first, _ := s.groupIndex(after + 1)
	for _, g := range s.numbered[first:min(first+limit, len(s.numbered))] {
		groups = append(groups, g.progress())
	}
	return StreamProgress{s.number, int64(s.entries.Next() - 1)}, groups
}

// GroupProgress is Progress for one group.
func (e *Engine) GroupProgress(stream, group string) GroupProgress {
	if s := e.streams[stream]; s != nil && s.groups.get(group) != nil {
		return s.groups.get(group).progress()
	}
	return GroupProgress{}
}

func (g *group) progress() GroupProgress {
	start := g.next
	if start == 0 {
		start = g.start(new(block.Pager)) // in a cold block, this is the block's start
	}
	p := GroupProgress{
		Number: g.number, Lag: g.filter.countAhead(g.stream, start) + g.held.Len(), Pending: int64(g.pending.Len()),
		GivenUp: int64(g.pending.Count(pending.GivenUp)), Consumers: int64(len(g.consumers)), TrimmedUnread: g.trimmedUnread(),
		Taken: g.totals.Delivered - g.totals.Redelivered, UsedAt: g.usedAt, HasRead: g.cursor != ID{}, Filtered: g.filter != nil, Paused: g.paused,
	}
	if g.stream.hasLost {
		p.TrimmedLately = p.TrimmedUnread - g.earlierUnread
	}
	if id, ok := g.pending.Next(sorted.Key{}); ok {
		if state := g.pending.Get(id).State; state != pending.Waiting && state != pending.TimedOut && state != pending.GivenUp {
			p.Oldest = ID(id)
		}
	}
	return p
}

// Refusal returns the error with which a stream would refuse an entry of its average size: ErrIDsExhausted, or
// ErrFull because of its Retention. It leaves the disk's room to Tx.DiskRoom. tx must belong to e.
func (e *Engine) Refusal(tx *Tx, name string) error {
	_, err := pagedStream(tx, name, func(s *stream) (none drop, _ error) {
		if s.last == MaxID() {
			return none, ErrIDsExhausted
		}
		entries, bytes, r := s.entries.Len(), s.entries.Bytes(), s.retention
		if r == nil || entries == 0 || !r.RefuseWhenFull && !r.KeepUnacked {
			return none, nil
		} else if over := r.excess(entries+1, bytes+bytes/entries); over.any() {
			if _, err := tx.planRoom(s, over); err != nil {
				return none, err
			}
		}
		return none, tx.blocksErr()
	})
	return err
}
