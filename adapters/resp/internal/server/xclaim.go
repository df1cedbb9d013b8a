package server

import (
	"math"

	"github.com/weirmq/weir/core"
)

func xclaim(c *client, args [][]byte) error {
	stream, group, err := c.groupOf(args)
	if err != nil {
		return err
	}
	var opts core.ClaimOptions
	if opts.MinIdle, err = integerOr(args[4], "ERR Invalid min-idle-time argument for XCLAIM"); err != nil {
		return err
	}
	ids, _ := c.parseIDs(args[5:]) // the options start at the first word that is no ID
	if err := parseClaimOptions(args[5+len(ids):], c.tx.Now(), &opts); err != nil {
		return err
	}
	c.noteReader(stream, group, c.str(args[3]))
	claimed, err := c.tx.Claim(stream, group, c.str(args[3]), ids, opts)
	c.sendParts([]core.Redeliveries{claimed}, opts.Uncounted)
	return err
}

func parseClaimOptions(args [][]byte, now int64, opts *core.ClaimOptions) (err error) {
	for len(args) > 0 && err == nil {
		word, used, valued := args[0], 2, len(args) > 1
		var n int64
		switch {
		case is(word, "FORCE"):
			opts.Force, used = true, 1
		case is(word, "JUSTID"):
			opts.Uncounted, used = true, 1
		case valued && is(word, "IDLE"):
			n, err = integerOr(args[1], "ERR Invalid IDLE option argument for XCLAIM")
			opts.DeliveredAt = new(now - n)
		case valued && is(word, "TIME"):
			n, err = integerOr(args[1], "ERR Invalid TIME option argument for XCLAIM")
			opts.DeliveredAt = new(n)
		case valued && is(word, "RETRYCOUNT"):
			n, err = integerOr(args[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
			opts.Deliveries = new(n)
		case valued && is(word, "LASTID"):
			opts.Cursor, err = parseID(args[1], 0)
		default:
			return failf("ERR Unrecognized XCLAIM option '%.128s'", word)
		}
		args = args[used:]
	}
	return err
}

func xautoclaim(c *client, args [][]byte) (err error) {
	const errCount = failure("ERR COUNT must be > 0")
	opts := core.AutoClaimOptions{Count: 100}
	if opts.MinIdle, err = integerOr(args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err != nil {
		return err
	}
	if opts.Start, err = parseStart(args[5]); err != nil {
		return err
	}
	for rest := args[6:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case is(rest[0], "JUSTID"):
			opts.Uncounted = true
		case is(rest[0], "COUNT") && len(rest) > 1:
			rest = rest[1:]
			if opts.Count, err = atLeast(rest[0], 1, errCount); err != nil || opts.Count > math.MaxInt64/16 {
				return errCount
			}
		default:
			return errSyntax
		}
	}
	stream, group, err := c.groupOf(args)
	if err != nil {
		return err
	}
	c.noteReader(stream, group, c.str(args[3]))
	claimed, dropped, next, err := c.autoClaim(stream, group, c.str(args[3]), opts)
	c.out.Array(3).ID(next)
	c.sendParts(claimed, opts.Uncounted)
	c.encode(len(dropped), func() {
		c.out.Array(len(dropped))
		for _, id := range dropped {
			c.out.ID(id)
		}
	})
	return err
}
