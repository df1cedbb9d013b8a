package server

import (
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// heldRequest is the arguments of a command about entries that a consumer holds.
type heldRequest struct {
	stream, group, consumer string
	ids                     []core.ID
	option                  []byte // the value after the IDs, or nil
}

// parseHeld reads: key group consumer id... [option value].
func (c *client) parseHeld(args [][]byte, option string) (r heldRequest, err error) {
	if r.stream, r.group, err = c.groupOf(args); err != nil {
		return r, err
	}
	r.consumer, args = c.str(args[3]), args[4:]
	if n := len(args) - 2; option != "" && n > 0 && is(args[n], option) {
		args, r.option = args[:n], append([]byte{}, args[n+1]...)
	}
	r.ids, err = c.parseIDs(args)
	return r, err
}

func weirNack(c *client, args [][]byte) error {
	r, err := c.parseHeld(args, "DELAY")
	var opts core.NackOptions
	if err == nil && r.option != nil {
		opts.Delay = new(int64)
		*opts.Delay, err = parseDelay(r.option)
	}
	if err != nil {
		return err
	}
	return c.sendHeld(c.tx.Nack(r.stream, r.group, r.consumer, r.ids, opts))
}

func weirExtend(c *client, args [][]byte) error {
	r, err := c.parseHeld(args, "")
	if err != nil {
		return err
	}
	return c.sendHeld(c.tx.Extend(r.stream, r.group, r.consumer, r.ids))
}

func weirTerm(c *client, args [][]byte) error {
	r, err := c.parseHeld(args, "REASON")
	if err != nil {
		return err
	}
	return c.sendHeld(c.tx.Term(r.stream, r.group, r.consumer, r.ids, string(r.option)))
}

func (c *client) sendHeld(held []core.ID, err error) error {
	c.out.Count(len(held))
	return err
}

func parseDelay(arg []byte) (int64, error) {
	ms, err := settings.Duration(string(arg))
	if err != nil {
		return 0, failf("ERR delay: %v, got %.100q", err, arg)
	}
	return ms, nil
}

func weirRedrive(c *client, args [][]byte) (err error) {
	opts, rest := core.RedriveOptions{End: core.MaxID()}, args[2:]
	if len(rest) >= 2 && !is(rest[0], "COUNT") {
		opts.Start, opts.End, err = parseRange(rest[0], rest[1])
		rest = rest[2:]
	}
	if err == nil && len(rest) == 2 && is(rest[0], "COUNT") {
		opts.Count, err = atLeast(rest[1], 1, "ERR COUNT must be a positive integer")
	} else if err == nil && len(rest) > 0 {
		err = errSyntax
	}
	if err != nil {
		return err
	}
	result, err := c.tx.Redrive(c.str(args[1]), opts)
	c.out.Map(3).String("count").Count(result.Count).String("skipped").Count(result.Skipped).String("next")
	if result.Next == (core.ID{}) {
		c.out.Null()
	} else {
		c.out.ID(result.Next)
	}
	return unlessMissing(err)
}
