package server

// A command over very many entries or names must not keep other clients waiting. Outside MULTI it works in parts,
// each a step of its own, or writes its reply after it has released the shard.

import (
	"math"

	"github.com/weirmq/weir/core"
)

// partItems is how many entries, names or members a command handles before it lets other clients run.
const partItems = 2048

// partSize returns the most items for one part of the present command.
func (c *client) partSize() int64 {
	if c.executing {
		return math.MaxInt64
	}
	return partItems
}

// encode calls write, which adds that many items to the reply and does not use the Tx. It keeps the shard if the
// client may cache the reply, because the command's keys are tracked only once it has ended.
func (c *client) encode(items int, write func()) {
	if int64(items) > c.partSize() && !c.tracking.caches() {
		c.tx.Unlocked(write)
	} else {
		write()
	}
}

// sendParts writes the entries of all parts as one list.
func (c *client) sendParts(parts []core.Redeliveries, justID bool) {
	total := 0
	for _, part := range parts {
		total += part.Len()
	}
	if c.out.Array(total); !justID {
		for _, part := range parts {
			c.out.insert(insert{again: part})
		}
		return
	}
	c.encode(total, func() {
		for _, part := range parts {
			for id := range part.IDs() {
				c.out.ID(id)
			}
		}
	})
}

// autoClaim is Tx.AutoClaim in parts. If a later part fails, the result ends before it, and the client's next call
// meets the error.
func (c *client) autoClaim(stream, group, consumer string, opts core.AutoClaimOptions) (claimed []core.Redeliveries, dropped []core.ID, next core.ID, _ error) {
	opts.Count = min(opts.Count, core.MaxRedeliveries)
	for looks := 10 * opts.Count; ; c.tx.Unlocked(nil) {
		opts.Looks = min(looks, c.partSize())
		part, err := c.tx.AutoClaim(stream, group, consumer, opts)
		if err != nil && claimed == nil {
			return nil, nil, next, err
		} else if err != nil {
			return claimed, dropped, next, nil
		}
		claimed, dropped, next = append(claimed, part.Claimed), append(dropped, part.Dropped...), part.Next
		opts.Start, opts.Count = next, opts.Count-int64(part.Claimed.Len()+len(part.Dropped))
		if looks -= opts.Looks; next == (core.ID{}) || opts.Count == 0 || looks == 0 {
			return claimed, dropped, next, nil
		}
	}
}

// readHistory answers, in parts, an XREADGROUP of a consumer's own pending entries in one stream.
func (c *client) readHistory(r *readRequest) error {
	var parts []core.Redeliveries
	s, left := r.sources[0], int64(core.MaxRedeliveries)
	if r.opts.Count > 0 {
		left = min(left, r.opts.Count)
	}
	for ; ; c.tx.Unlocked(nil) {
		count := min(left, c.partSize())
		part, err := c.tx.History(s.stream, r.group, r.consumer, s.after, count)
		if err != nil && parts == nil {
			return err
		}
		parts, s.after, left = append(parts, part), part.LastID(), left-count
		if int64(part.Len()) < count || left == 0 {
			break
		}
	}
	if c.out.V3 {
		c.out.Map(1)
	} else {
		c.out.Array(1).Array(2)
	}
	c.out.String(s.stream)
	c.sendParts(parts, false)
	return nil
}
