package server

import (
	"slices"
	"strconv"

	"github.com/weirmq/weir/internal/glob"
)

func (c *client) exists(stream string) bool {
	_, err := c.tx.Stream(stream)
	return err == nil
}

// countKeys answers with the number of keys for which test holds.
func (c *client) countKeys(keys [][]byte, test func(string) bool) error {
	n := 0
	for _, key := range keys {
		if test(c.str(key)) {
			n++
		}
	}
	c.out.Count(n)
	return c.tx.Denied()
}

func exists(c *client, args [][]byte) error { return c.countKeys(args[1:], c.exists) }
func del(c *client, args [][]byte) error    { return c.countKeys(args[1:], c.tx.DeleteStream) }

func keyType(c *client, args [][]byte) error {
	if c.exists(c.str(args[1])) {
		c.out.Status("stream")
	} else {
		c.out.Status("none")
	}
	return nil
}

func rename(c *client, args [][]byte) error {
	c.out.OK()
	return orNoSuchKey(c.tx.Rename(c.str(args[1]), c.str(args[2])))
}

func renamenx(c *client, args [][]byte) error {
	from, to := c.str(args[1]), c.str(args[2])
	taken := c.exists(from) && c.exists(to)
	c.out.Bool(!taken)
	if taken {
		return nil
	}
	return orNoSuchKey(c.tx.Rename(from, to))
}

func dbsize(c *client, _ [][]byte) error {
	all, _ := c.tx.Streams()
	if c.tx.Denied() != nil { // any other user than an admin counts the streams that it may list
		names, _ := c.tx.Scan(0, 0)
		all = len(names)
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
	c.out.OK()
	return c.tx.Denied()
}

// maxPattern bounds the time that matching one name can take.
const maxPattern = 1024

func checkPattern(pattern []byte) error {
	if len(pattern) > maxPattern {
		return failf("ERR the pattern has %d bytes, and may have %d", len(pattern), maxPattern)
	}
	return nil
}

func matching(names []string, pattern string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !glob.Match(pattern, name) })
}

func keys(c *client, args [][]byte) error {
	if err := checkPattern(args[1]); err != nil {
		return err
	}
	names, _ := c.tx.Scan(0, 0)
	c.encode(len(names), func() { c.out.Strings(matching(names, string(args[1]))) })
	return nil
}

func scan(c *client, args [][]byte) (err error) {
	cursor, ok := unsigned(args[1])
	if !ok {
		return failure("ERR invalid cursor")
	}
	pattern, count, streams := "*", int64(10), true
	for rest := args[2:]; len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) < 2:
			return errSyntax
		case is(rest[0], "MATCH"):
			if err := checkPattern(rest[1]); err != nil {
				return err
			}
			pattern = string(rest[1])
		case is(rest[0], "TYPE"):
			streams = is(rest[1], "STREAM")
		case is(rest[0], "COUNT"):
			if count, err = integer(rest[1]); err != nil {
				return err
			} else if count < 1 {
				return errSyntax
			}
		default:
			return errSyntax
		}
	}
	var names []string
	var next uint64
	if streams {
		names, next = c.tx.Scan(cursor, count)
	}
	c.encode(len(names), func() { c.out.Array(2).String(strconv.FormatUint(next, 10)).Strings(matching(names, pattern)) })
	return nil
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
