package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/pending"
	"github.com/weirmq/weir/core/internal/sorted"
)

// History delivers a consumer's own pending entries above an ID again, at most count of them
// if count is above zero. An entry that is no longer in the stream has only its ID. History
// omits entries that a Policy is holding back, and gives up those that have used up their
// deliveries. In a paused group it returns only the entries that the consumer holds, and does
// not count that as a delivery.
func (tx *Tx) History(stream, group, consumer string, after ID, count int64) (Redeliveries, error) {
	return paged(tx, func() (own Redeliveries, _ error) {
		g, err := tx.findGroupFor(stream, group, consumer)
		if err != nil {
			return own, err
		}
		var exhausted []sorted.Key
		if from, ok := after.Next(); ok {
			for id, record := range g.ownedBy(consumer, from) {
				if record.State.Timed() || !tx.claimable(record, 0) || g.paused && record.State != pending.Out {
					continue
				} else if g.policy.outOfDeliveries(record.Count) && !g.paused {
					exhausted = append(exhausted, id)
					continue
				}
				entry, _ := g.find(&tx.pager, id)
				entry.ID = id
				if own.add(entry, record, tx.now); int64(own.Len()) == min(orAll(count), MaxRedeliveries) {
					break
				}
			}
		}
		if err := tx.blocksErr(); err != nil {
			return Redeliveries{}, err
		}
		own.hold(g.stream)
		c := tx.touchConsumer(g, consumer)
		tx.giveUpAll(g, exhausted)
		for _, entry := range own.list {
			if entry.Ordinal != 0 && !g.paused {
				tx.assign(c, entry.ID, tx.now, oneMore(entry.Deliveries), c.active)
			}
		}
		return own, nil
	})
}

// ownedBy yields a consumer's pending entries from an ID on, and none if there
// is no such consumer.
func (g *group) ownedBy(name string, from ID) iter.Seq2[sorted.Key, *pending.Record] {
	if c := g.consumers.get(name); c != nil {
		return g.pending.OwnedFrom(c.owner, from.key())
	}
	return func(func(sorted.Key, *pending.Record) bool) {}
}
