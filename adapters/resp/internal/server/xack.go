package server

import "github.com/weirmq/weir/core"

func xack(c *client, args [][]byte) error {
	stream, group := c.str(args[1]), c.str(args[2])
	ids, err := c.parseIDs(args[3:])
	if err != nil && c.tx.CheckGroup(stream, group) == nil {
		return err
	}
	acked, err := c.tx.Ack(stream, group, ids)
	c.out.Count(acked)
	return unlessMissing(err)
}

func xnack(c *client, args [][]byte) error {
	stream, group, err := c.groupOf(args)
	if err != nil {
		return err
	}
	var opts core.ReleaseOptions
	switch {
	case is(args[3], "SILENT"):
		opts.Blame = core.Unattempted
	case is(args[3], "FATAL"):
		opts.Blame = core.Fatal
	case !is(args[3], "FAIL"):
		return failure("ERR mode must be SILENT, FAIL, or FATAL")
	}
	listed, err := parseNackOptions(args[4:], &opts)
	if err != nil {
		return err
	}
	ids, err := c.parseIDs(listed)
	if err != nil {
		return err
	}
	released, err := c.tx.Release(stream, group, ids, opts)
	c.out.Count(released)
	return err
}

func parseNackOptions(args [][]byte, opts *core.ReleaseOptions) (listed [][]byte, _ error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "FORCE"):
			opts.Force = true
		case is(args[0], "IDS") && len(args) > 1:
			n, err := atLeast(args[1], 1, "ERR numids must be a positive integer")
			if err == nil && n > int64(len(args)-2) {
				err = failure("ERR number of IDs doesn't match numids")
			}
			if err != nil {
				return nil, err
			}
			listed, args = args[2:2+n], args[1+n:]
		case is(args[0], "RETRYCOUNT") && len(args) > 1:
			count, err := integer(args[1])
			if count < 0 {
				err = failure("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			if err != nil {
				return nil, err
			}
			opts.Deliveries, args = &count, args[1:]
		default:
			return nil, failf("ERR Unrecognized XNACK option '%.128s'", args[0])
		}
	}
	if listed == nil {
		return nil, failure("ERR syntax error, expected IDS keyword")
	}
	return listed, nil
}
