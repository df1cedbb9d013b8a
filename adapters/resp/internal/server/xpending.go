package server

import (
	"slices"
	"strconv"

	"github.com/weirmq/weir/core"
)

func xpending(c *client, args [][]byte) (err error) {
	if len(args) == 3 {
		return c.sendPendingSummary(args)
	}
	if len(args) < 6 || len(args) > 9 {
		return errSyntax
	}
	var opts core.PendingOptions
	rest := args[3:]
	if is(rest[0], "IDLE") {
		if opts.MinIdle, err = integer(rest[1]); err != nil {
			return err
		}
		rest = rest[2:]
		if len(rest) < 3 {
			return errSyntax
		}
	}
	if opts.Count, err = integer(rest[2]); err != nil {
		return err
	}
	if opts.Start, opts.End, err = parseRange(rest[0], rest[1]); err != nil {
		return err
	}
	if len(rest) > 3 {
		opts.Consumer = new(c.str(rest[3]))
	}
	stream, group, err := c.groupOf(args)
	var entries []core.PendingEntry
	if err == nil && opts.Count > 0 {
		entries, err = c.tx.Pending(stream, group, opts)
	}
	now := c.tx.Now()
	c.encode(len(entries), func() {
		c.out.Array(len(entries))
		for _, e := range entries {
			idle := max(now-e.DeliveredAt, 0)
			if e.Released {
				idle = -1
			}
			c.out.Array(4).ID(e.ID).String(e.Consumer).Int(idle).Int(e.Deliveries)
		}
	})
	return err
}

func (c *client) sendPendingSummary(args [][]byte) error {
	stream, group, err := c.groupOf(args)
	if err != nil {
		return err
	}
	info, err := c.tx.Group(stream, group)
	c.out.Array(4).Count(info.Pending)
	if info.Pending == 0 {
		c.out.Null().Null().NullArray()
		return err
	}
	consumers, err := c.tx.Consumers(stream, group)
	consumers = slices.DeleteFunc(consumers, func(consumer core.ConsumerInfo) bool { return consumer.Pending == 0 })
	c.out.ID(info.FirstPending).ID(info.LastPending).Array(len(consumers))
	for _, consumer := range consumers {
		c.out.Array(2).String(consumer.Name).String(strconv.Itoa(consumer.Pending))
	}
	return err
}
