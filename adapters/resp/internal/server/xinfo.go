package server

import (
	"errors"

	"github.com/weirmq/weir/core"
)

// fullCount is how many items XINFO STREAM FULL lists unless told otherwise.
const fullCount = 10

func xinfoStream(c *client, args [][]byte) (err error) {
	stream := c.str(args[2])
	if err := c.checkStream(stream); err != nil {
		return orNoSuchKey(err)
	}
	full, count := len(args) > 3, int64(fullCount)
	if full && !is(args[3], "FULL") || len(args) > 4 && (len(args) != 6 || !is(args[4], "COUNT")) {
		return subcommandSyntax(args)
	}
	if len(args) == 6 {
		if count, err = integer(args[5]); count < 0 {
			count = fullCount
		}
	}
	if err != nil {
		return err
	}
	c.prefetchEnds(stream, full) // so that the whole reply describes one state
	info, err := c.tx.Stream(stream)
	if err != nil {
		return orNoSuchKey(err)
	}
	first, _, err := c.tx.At(stream, info.FirstOrdinal)
	if err != nil {
		return err
	}
	if full {
		c.out.Map(15)
		c.sendStreamHead(info, first.ID)
		return c.sendStreamFull(stream, count)
	}
	last, _, err := c.tx.At(stream, info.LastOrdinal)
	c.out.Map(16)
	c.sendStreamHead(info, first.ID)
	c.out.String("groups").Count(info.Groups)
	c.sendEnd("first-entry", first)
	c.sendEnd("last-entry", last)
	return err
}

func (c *client) prefetchEnds(stream string, groups bool) {
	c.tx.Prefetch(1, func(int) {
		info, _ := c.tx.Stream(stream)
		_, _, _ = c.tx.At(stream, info.FirstOrdinal)
		_, _, _ = c.tx.At(stream, info.LastOrdinal)
		if groups {
			_, _ = c.tx.Groups(stream)
		}
	})
}

func (c *client) sendStreamHead(info core.StreamInfo, first core.ID) {
	c.out.String("length").Int(info.Len).
		String("radix-tree-keys").Count(info.Blocks).
		String("radix-tree-nodes").Count(info.Blocks).
		String("last-generated-id").ID(info.LastID).
		String("max-deleted-entry-id").ID(info.MaxDeletedID).
		String("entries-added").Int(info.EntriesAdded).
		String("recorded-first-entry-id").ID(first).
		String("idmp-duration").Int(info.Idempotency.Seconds).
		String("idmp-maxsize").Int(info.Idempotency.Keys).
		String("pids-tracked").Count(info.Producers).
		String("iids-tracked").Count(info.Keys).
		String("iids-added").Int(info.KeysAdded).
		String("iids-duplicates").Int(info.Duplicates)
}

func (c *client) sendEnd(name string, entry core.Entry) {
	c.out.String(name)
	if entry.Ordinal == 0 {
		c.out.Null()
	} else {
		c.out.insert(insert{single: entry})
	}
}

func (c *client) sendStreamFull(stream string, count int64) error {
	entries, err := c.tx.Range(stream, core.RangeOptions{End: core.MaxID(), Count: count})
	if err != nil {
		return err
	}
	c.out.String("entries")
	c.out.entries(insert{run: entries})
	groups, err := c.tx.Groups(stream)
	c.out.String("groups").Array(len(groups))
	for _, g := range groups {
		c.out.Map(8).String("name").String(g.Name)
		c.sendProgress(g)
		c.out.String("pel-count").Count(g.Pending).String("nacked-count").Count(g.Released)
		c.sendPendingList(stream, g.Name, nil, count)
		consumers, _ := c.tx.Consumers(stream, g.Name) // the group has just been listed
		c.out.String("consumers").Array(len(consumers))
		for _, consumer := range consumers {
			c.out.Map(5).String("name").String(consumer.Name).
				String("seen-time").Int(consumer.SeenAt).
				String("active-time").Int(consumer.ActiveAt).
				String("pel-count").Count(consumer.Pending)
			c.sendPendingList(stream, g.Name, &consumer.Name, count)
		}
	}
	return err
}

func (c *client) sendPendingList(stream, group string, consumer *string, count int64) {
	entries, _ := c.tx.Pending(stream, group, core.PendingOptions{End: core.MaxID(), Count: count, Consumer: consumer})
	c.out.String("pending").Array(len(entries))
	for _, e := range entries {
		if consumer == nil {
			c.out.Array(4).ID(e.ID).String(e.Consumer)
		} else {
			c.out.Array(3).ID(e.ID)
		}
		c.out.Int(e.DeliveredAt).Int(e.Deliveries)
	}
}

func (c *client) sendProgress(g core.GroupInfo) {
	c.out.String("last-delivered-id").ID(g.Cursor).String("entries-read")
	if g.EntriesRead < 0 {
		c.out.Null()
	} else {
		c.out.Int(g.EntriesRead)
	}
	c.out.String("lag").Int(g.Lag)
}

func xinfoGroups(c *client, args [][]byte) error {
	groups, err := c.tx.Groups(c.str(args[2]))
	c.out.Array(len(groups))
	for _, g := range groups {
		c.out.Map(6).String("name").String(g.Name).String("consumers").Count(g.Consumers).String("pending").Count(g.Pending)
		c.sendProgress(g)
	}
	return orNoSuchKey(err)
}

func xinfoConsumers(c *client, args [][]byte) error {
	stream, group := c.str(args[2]), c.str(args[3])
	consumers, err := c.tx.Consumers(stream, group)
	if errors.Is(err, core.ErrNoGroup) {
		return noGroup(stream, group)
	}
	c.out.Array(len(consumers))
	for _, consumer := range consumers {
		inactive := max(c.tx.Now()-consumer.ActiveAt, 0)
		if consumer.ActiveAt < 0 {
			inactive = -1
		}
		c.out.Map(4).String("name").String(consumer.Name).
			String("pending").Count(consumer.Pending).
			String("idle").Int(max(c.tx.Now()-consumer.SeenAt, 0)).
			String("inactive").Int(inactive)
	}
	return orNoSuchKey(err)
}
