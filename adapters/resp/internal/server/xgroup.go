package server

import (
	"errors"

	"github.com/weirmq/weir/core"
)

const errGroupNeedsKey = failure("ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")

// parseGroupOptions reads what follows the ID in XGROUP CREATE and SETID.
func parseGroupOptions(args [][]byte, creating bool) (opts core.GroupOptions, _ error) {
	for rest := args[5:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case creating && is(rest[0], "MKSTREAM"):
			opts.MakeStream = true
		case is(rest[0], "ENTRIESREAD") && len(rest) > 1:
			rest = rest[1:]
			read, err := integer(rest[0])
			if read < -1 {
				err = failure("ERR value for ENTRIESREAD must be positive or -1")
			}
			if err != nil {
				return opts, err
			}
			opts.Start.EntriesRead = &read
		default:
			return opts, subcommandSyntax(args)
		}
	}
	opts.Start.End = string(args[4]) == "$"
	return opts, nil
}

func xgroupCreate(c *client, args [][]byte) error {
	stream := c.str(args[2])
	opts, err := parseGroupOptions(args, true)
	switch _, absent := c.tx.Stream(stream); {
	case err != nil:
	case absent != nil && (!opts.MakeStream || !noKey(absent)):
		err = groupError(absent, stream, "")
	case len(args) > 8:
		err = subcommandSyntax(args)
	case !opts.Start.End:
		opts.Start.After, err = parseID(args[4], 0)
	}
	if err != nil {
		return err
	}
	if err = c.tx.CreateGroup(stream, c.str(args[3]), opts); errors.Is(err, core.ErrGroupExists) {
		return failure("BUSYGROUP Consumer Group name already exists")
	}
	c.out.OK()
	return err
}

func xgroupSetID(c *client, args [][]byte) error {
	stream, group := c.str(args[2]), c.str(args[3])
	opts, err := parseGroupOptions(args, false)
	if err == nil {
		err = groupError(c.tx.CheckGroup(stream, group), stream, group)
	}
	switch {
	case err != nil:
	case len(args) > 7:
		err = subcommandSyntax(args)
	case !opts.Start.End:
		opts.Start.After, err = parseEdge(args[4], 0)
	}
	if err != nil {
		return err
	}
	c.out.OK()
	return c.tx.SetCursor(stream, group, opts.Start)
}

func xgroupDestroy(c *client, args [][]byte) error {
	err := c.tx.DestroyGroup(c.str(args[2]), c.str(args[3]))
	if noKey(err) {
		return errGroupNeedsKey
	}
	c.out.Bool(err == nil)
	return unlessMissing(err)
}

func xgroupCreateConsumer(c *client, args [][]byte) error {
	stream, group := c.str(args[2]), c.str(args[3])
	created, err := c.tx.CreateConsumer(stream, group, c.str(args[4]))
	c.out.Bool(created)
	return groupError(err, stream, group)
}

func xgroupDelConsumer(c *client, args [][]byte) error {
	stream, group := c.str(args[2]), c.str(args[3])
	dropped, err := c.tx.DeleteConsumer(stream, group, c.str(args[4]))
	c.out.Count(dropped)
	return groupError(err, stream, group)
}

func groupError(err error, stream, group string) error {
	switch {
	case noKey(err):
		return errGroupNeedsKey
	case errors.Is(err, core.ErrNoGroup):
		return noGroup(stream, group)
	}
	return err
}
