package core

import (
	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// JoinOptions varies Join.
type JoinOptions struct {
	// Transient removes the consumer once it has left and others have taken its
	// entries. It suits a name that was made up for one connection.
	Transient bool
}

// Join marks a consumer as a push member: one that is connected and is sent its
// entries. Whatever the consumer had pending becomes due, since the new
// connection has never seen it.
func (tx *Tx) Join(stream, group, consumer string, opts JoinOptions) error {
	g, err := tx.findGroupFor(stream, group, consumer)
	if err != nil {
		return err
	}
	c := tx.touchConsumer(g, consumer)
	if _, out := g.pending.Owned(c.owner); out > 0 {
		tx.leave(c, Failed)
		c = tx.touchConsumer(g, consumer) // leave removes a transient consumer if it gave up all its entries
	}
	tx.as(c).do(joinPush, wire.Flag(opts.Transient))
	return nil
}

// Leave disconnects a push member. Its pending entries become due, so the next read by any
// consumer gets them before new entries. In a group with a Policy, Unattempted does not count
// their latest delivery, and any other Blame gives up those that have used up their
// deliveries.
func (tx *Tx) Leave(stream, group, consumer string, blame Blame) {
	if c, err := tx.findMember(stream, group, consumer); err == nil {
		tx.leave(c, blame)
	}
}

func (tx *Tx) leave(c *consumer, blame Blame) {
	g := c.group
	if g.usedAt = tx.now; g.policy.ConsumerExpiry > 0 {
		tx.touchConsumer(g, c.name) // it counts as seen until now
	}
	if g.policy != noPolicy {
		tx.giveUpAll(g, c.entries(func(r *pending.Record) bool {
			return r.State == pending.Out && (r.Removed || blame != Unattempted && g.policy.outOfDeliveries(r.Count))
		}))
		if blame == Unattempted {
			tx.as(c).do(uncountDeliveries)
		}
	}
	tx.as(c).do(leavePush)
}

// Outstanding returns how many entries a push member has yet to acknowledge.
func (tx *Tx) Outstanding(stream, group, consumer string) (int, error) {
	c, err := tx.findMember(stream, group, consumer)
	if err != nil {
		return 0, err
	}
	_, out := c.group.pending.Owned(c.owner)
	return out, nil
}

func (tx *Tx) findMember(stream, group, consumer string) (*consumer, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return nil, err
	}
	if c := g.consumers.get(consumer); c != nil && c.push {
		return c, nil
	}
	return nil, ErrNoConsumer
}

// LeaveAll makes every push member leave. Call it after replay, because no connection survives
// a restart. tx must belong to e.
func (e *Engine) LeaveAll(tx *Tx) {
	for _, s := range e.byHash.From(sorted.Key{}) {
		tx.leaveAll(*s)
	}
}

func (tx *Tx) leaveAll(s *stream) {
	for _, g := range s.groups {
		for _, c := range g.owners {
			if c != nil && c.push {
				tx.leave(c, Unattempted)
			}
		}
	}
}
