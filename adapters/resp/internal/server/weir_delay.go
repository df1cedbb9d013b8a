package server

import "github.com/weirmq/weir/core"

func weirDelay(c *client, args [][]byte) error {
	opts, fields, err := parseDelayed(args)
	if err != nil {
		return err
	}
	ticket, err := c.tx.Delay(c.str(args[1]), fields, opts)
	c.out.ID(ticket)
	return err
}

// parseDelayed reads: WEIR.DELAY key [IDMP... ] <delay | AT time> field value...
func parseDelayed(args [][]byte) (opts core.DelayOptions, fields [][]byte, err error) {
	var once addOptions
	rest := args[2:]
	if is(rest[0], "IDMP") || is(rest[0], "IDMPAUTO") {
		used, err := once.parseAdd(rest)
		if err != nil {
			return opts, nil, err
		}
		rest = rest[used:]
	}
	opts = core.DelayOptions{Producer: once.Producer, Key: once.Key}
	switch {
	case len(rest) < 3 || (len(rest)%2 == 0) != is(rest[0], "AT"):
		return opts, nil, wrongArity("weir.delay")
	case is(rest[0], "AT"):
		opts.At, err = atLeast(rest[1], 0, "ERR AT takes a Unix time in milliseconds")
		rest = rest[2:]
	default:
		opts.Delay, err = parseDelay(rest[0])
		rest = rest[1:]
	}
	return opts, rest, err
}

func weirCancel(c *client, args [][]byte) error {
	tickets, err := c.parseIDs(args[2:])
	if err != nil {
		return failure("ERR a ticket is what WEIR.DELAY returned, such as 1700000000000-1")
	}
	cancelled, err := c.tx.CancelDelayed(c.str(args[1]), tickets)
	c.out.Count(cancelled)
	return unlessMissing(err)
}
