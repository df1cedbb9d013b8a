package core

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// Position is a place in a stream for a group's cursor. The zero value is the
// beginning.
type Position struct {
	// After is the ID that the group's next entry must exceed.
	After ID
	// End takes the stream's last ID instead.
	End bool
	// Ordinal, if End is set, also skips future entries whose ordinals are below it.
	Ordinal uint64
	// EntriesRead, if not nil or negative, sets the group's count of entries read.
	EntriesRead *int64
}

// GroupOptions varies CreateGroup.
type GroupOptions struct {
	Start Position
	// MakeStream makes the stream if it is missing.
	MakeStream bool
}

// CreateGroup adds a consumer group to a stream.
func (tx *Tx) CreateGroup(stream, group string, opts GroupOptions) error {
	if err := checkName("group", len(group)); err != nil {
		return err
	}
	s := tx.find(stream)
	switch {
	case s == nil && !opts.MakeStream:
		return tx.noStream(stream)
	case s == nil:
		if err := tx.checkNewStream(stream); err != nil {
			return err
		}
		s = tx.newStream(stream)
	case s.groups.get(group) != nil:
		return ErrGroupExists
	}
	tx.seekGroup(tx.newGroup(s, group), opts.Start)
	return nil
}

func (tx *Tx) newGroup(s *stream, name string) *group {
	tx.in(s).doNamed(makeGroup, name, s.lastGroup+1)
	return tx.e.at.group
}

// SetCursor moves a group's cursor. Moving it forward skips entries. Moving it
// back delivers entries again, acknowledged or not, with a delivery count of 1.
func (tx *Tx) SetCursor(stream, group string, to Position) error {
	g, err := tx.findGroup(stream, group)
	if err == nil {
		tx.seekGroup(g, to)
	}
	return err
}

func (tx *Tx) seekGroup(g *group, to Position) {
	var next uint64
	if to.End {
		to.After = g.stream.last
		if to.Ordinal > g.stream.entries.Next() {
			next = to.Ordinal
		}
	}
	read := int64(unknownRead)
	if to.EntriesRead != nil && *to.EntriesRead >= 0 {
		read = min(*to.EntriesRead, g.stream.added)
	}
	tx.skipTo(setCursor, g, to.After, next, read)
	tx.planAckedSweep(g.stream)
}

func (tx *Tx) moveCursor(k kind, g *group, cursor ID, next uint64, read int64) {
	tx.inGroup(g).do(k, cursor.Ms, cursor.Seq, next, uint64(read))
}

// DestroyGroup removes a group with its consumers and pending list.
func (tx *Tx) DestroyGroup(stream, group string) error {
	g, err := tx.findGroup(stream, group)
	if err == nil {
		tx.inGroup(g).do(dropGroup)
		tx.planAckedSweep(g.stream)
		tx.ensureDeclared(stream)
	}
	return err
}

// CheckGroup returns ErrNoStream or ErrNoGroup unless the group exists.
func (tx *Tx) CheckGroup(stream, group string) error {
	_, err := tx.findGroup(stream, group)
	return err
}

// LastUsed returns when a consumer of the group last read, acknowledged or left, or when Touch
// was last called. It returns 0 if none of these has happened since the Engine was created. It
// returns the current time if a consumer is attached, or if the group is paused, declared or
// configured.
func (tx *Tx) LastUsed(stream, group string) (int64, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return 0, err
	}
	if g.paused || slices.ContainsFunc(g.consumers, tx.attached) || tx.Declared(stream, group).Group {
		return tx.now, nil
	}
	return g.usedAt, nil
}

// Touch says that a consumer has been waiting for a group's entries until now. It logs nothing.
func (tx *Tx) Touch(stream, group string) {
	if s := tx.e.streams[stream]; s != nil && s.groups.get(group) != nil {
		s.groups.get(group).usedAt = tx.now
	}
}

// CreateConsumer adds a consumer to a group, and reports whether it is new.
// Reading and claiming do so too.
func (tx *Tx) CreateConsumer(stream, group, consumer string) (bool, error) {
	g, err := tx.findGroupFor(stream, group, consumer)
	if err != nil || g.consumers.get(consumer) != nil {
		return false, err
	}
	tx.touchConsumer(g, consumer)
	return true, nil
}

// DeleteConsumer removes a consumer, drops its pending entries so that nobody receives them
// again, and returns how many it dropped. Retention does not treat them as acknowledged. Two
// kinds of entry stay pending: those that a Policy has already taken back from the consumer,
// and redriven entries, because the group has their only copy.
func (tx *Tx) DeleteConsumer(stream, groupName, consumer string) (int, error) {
	return pagedGroup(tx, stream, groupName, func(g *group) (int, error) {
		c := g.consumers.get(consumer)
		if c == nil {
			return 0, nil
		}
		var kept []sorted.Key
		var dropped []uint64
		r := g.stream.retention
		for id, record := range g.pending.OwnedFrom(c.owner, sorted.Key{}) {
			if g.policy != noPolicy && record.State != pending.Out || g.pending.Copy(id) != 0 {
				kept = append(kept, id)
			} else if r == nil || !r.DropAcked && !r.KeepUnacked {
				continue // as in Redis, a trim of acknowledged entries may take it
			} else if entry, ok := g.stream.entries.Find(&tx.pager, id); ok {
				dropped = append(dropped, entry.Ordinal)
			}
		}
		if err := tx.blocksErr(); err != nil {
			return 0, err
		}
		for _, id := range kept {
			tx.requeue(g, id, *g.pending.Get(id))
		}
		for _, ordinal := range dropped {
			tx.abandon(g, ordinal)
		}
		owned, _ := g.pending.Owned(c.owner)
		tx.dropConsumer(c)
		return owned, nil
	})
}

// dropConsumer removes c, unless it is transient and was already removed with its last entry.
func (tx *Tx) dropConsumer(c *consumer) {
	if c.group.owner(c.owner) == c {
		tx.as(c).do(dropConsumer)
	}
}

// entries returns the IDs of c's pending entries that pick accepts. The caller may change the
// pending list while it loops over them.
func (c *consumer) entries(pick func(*pending.Record) bool) (ids []sorted.Key) {
	for id, record := range c.group.pending.OwnedFrom(c.owner, sorted.Key{}) {
		if pick(record) {
			ids = append(ids, id)
		}
	}
	return ids
}

// findGroupFor is findGroup for an operation that may make the consumer.
func (tx *Tx) findGroupFor(stream, group, consumer string) (*group, error) {
	if err := checkName("consumer", len(consumer)); err != nil {
		return nil, err
	}
	g, err := tx.findGroup(stream, group)
	if err == nil && len(g.consumers) >= pending.MaxOwner && g.consumers.get(consumer) == nil {
		return nil, refusal{ErrFull, fmt.Sprintf("the group has its limit of %d consumers", pending.MaxOwner)}
	}
	return g, err
}

// touchConsumer records that a consumer was seen now, and creates it if it is new.
func (tx *Tx) touchConsumer(g *group, name string) *consumer {
	c := g.consumers.get(name)
	g.usedAt = tx.now
	if c == nil {
		tx.inGroup(g).doNamed(makeConsumer, name, uint64(g.nextOwner()), uint64(tx.now))
		return tx.e.at.consumer
	}
	if c.seen != tx.now || c.transient && !c.push {
		tx.as(c).do(seeConsumer, uint64(tx.now))
	}
	return c
}
