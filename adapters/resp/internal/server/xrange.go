package server

import "github.com/weirmq/weir/core"

func xlen(c *client, args [][]byte) error {
	info, err := c.tx.Stream(c.str(args[1]))
	c.out.Int(info.Len)
	return unlessMissing(err)
}

func xrange(c *client, args [][]byte) error    { return c.sendRange(args, args[2], args[3], false) }
func xrevrange(c *client, args [][]byte) error { return c.sendRange(args, args[3], args[2], true) }

func (c *client) sendRange(args [][]byte, from, to []byte, reverse bool) (err error) {
	stream, opts, counted := c.str(args[1]), core.RangeOptions{Reverse: reverse}, false
	if opts.Start, opts.End, err = parseRange(from, to); err != nil {
		return err
	}
	for rest := args[4:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !is(rest[0], "COUNT") {
			return errSyntax
		}
		if opts.Count, err = integer(rest[1]); err != nil {
			return err
		}
		counted = true
	}
	if counted && opts.Count <= 0 && c.checkStream(stream) == nil {
		c.out.NullArray()
		return nil
	}
	entries, err := c.tx.Range(stream, opts)
	c.out.entries(insert{run: entries})
	return unlessMissing(err)
}
