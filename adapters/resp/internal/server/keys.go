package server

import (
	"math"

	"github.com/weirmq/weir/core"
)

// typeNames are the types as TYPE and SCAN have them.
var typeNames = [...]string{core.NoKey: "none", core.StreamKey: "stream", core.StringKey: "string", core.HashKey: "hash", core.SortedSetKey: "zset"}

// typeOf returns what a name holds, without a check of rights.
func (c *client) typeOf(key string) core.KeyType { return c.tx.Unchecked().Key(key).Type }

// checkStream returns an error unless the stream exists.
func (c *client) checkStream(stream string) error {
	_, err := c.tx.Stream(stream)
	return err
}

// countKeys answers with the number of keys for which test holds. With more than maxItems keys, it works in parts.
func (c *client) countKeys(keys [][]byte, test func(string) bool) error {
	n, inParts := 0, len(keys) > maxItems && !c.tracking.caches()
	for i, key := range keys {
		if inParts && int64(i+1)%c.partSize() == 0 {
			c.tx.Unlocked(nil)
		}
		if test(c.str(key)) {
			n++
		}
	}
	c.out.Count(n)
	return c.tx.Denied()
}

func exists(c *client, args [][]byte) error {
	return c.countKeys(args[1:], func(key string) bool { return c.tx.Key(key).Type != core.NoKey })
}

func del(c *client, args [][]byte) error {
	return c.countKeys(args[1:], func(key string) bool {
		return c.tx.DeleteValue(key) || c.typeOf(key) == core.StreamKey && c.tx.DeleteStream(key)
	})
}

func keyType(c *client, args [][]byte) error {
	c.out.Status(typeNames[c.tx.Key(c.str(args[1])).Type])
	return c.tx.Denied()
}

func rename(c *client, args [][]byte) error {
	c.out.OK()
	return c.rename(c.str(args[1]), c.str(args[2]))
}

func renamenx(c *client, args [][]byte) error {
	from, to := c.str(args[1]), c.str(args[2])
	taken := c.taken(from) && c.taken(to)
	c.out.Bool(!taken)
	if taken {
		return nil
	}
	return c.rename(from, to)
}

func (c *client) rename(from, to string) (err error) {
	switch c.typeOf(from) {
	case core.NoKey:
		err = errNoSuchKey
	case core.StreamKey:
		err = c.tx.Rename(from, to)
	default:
		_, err = c.tx.RenameValue(from, to)
	}
	return err
}

func dbsize(c *client, _ [][]byte) error {
	all, _ := c.tx.Streams()
	if c.tx.Denied() == nil {
		all += c.tx.ValueTotals().Keys()
	} else { // any other user than an admin counts the keys that it may list
		c.scanKeys(0, math.MaxInt64, false, func(keys []core.Key) { all += len(keys) })
	}
	c.out.Count(all)
	return nil
}

func isFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (is(args[0], "SYNC") || is(args[0], "ASYNC"))
}

func flush(c *client, args [][]byte) error {
	if !isFlushMode(args[1:]) {
		return errSyntax
	}
	c.tx.DeleteAllStreams()
	c.tx.DeleteAllValues()
	c.out.OK()
	return c.tx.Denied()
}

func memoryUsage(c *client, args [][]byte) error {
	for rest := args[3:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !is(rest[0], "SAMPLES") {
			return errSyntax
		}
		if samples, err := integer(rest[1]); err != nil {
			return err
		} else if samples < 0 {
			return errSyntax
		}
	}
	// These are the bytes that a stream, a group and a pending entry take, without the entries themselves.
	const streamCost, groupCost, pendingCost = 320, 320, 64
	stream := c.str(args[2])
	if key := c.tx.Key(stream); key.Type.IsValue() {
		c.out.Int(key.Memory)
		return nil
	} else if key.Type == core.NoKey {
		c.out.Null()
		return nil
	}
	groups, err := c.tx.Groups(stream)
	if err != nil {
		c.out.Null()
		return unlessMissing(err)
	}
	info, err := c.tx.Stream(stream)
	size := info.Bytes + streamCost + int64(len(stream))
	for _, g := range groups {
		size += groupCost + pendingCost*int64(g.Pending)
	}
	c.out.Int(size)
	return err
}
