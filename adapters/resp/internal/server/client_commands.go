package server

import "github.com/weirmq/weir/adapters/internal/resp/handshake"

func (c *client) setLabel(to *string, what string, text []byte) error {
	label := string(text)
	err := handshake.CheckLabel(what, label)
	if err == nil {
		*to = label
		c.out.OK()
	}
	return err
}

func clientID(c *client, _ [][]byte) error {
	c.out.Int(c.id)
	return nil
}

func clientSetName(c *client, args [][]byte) error {
	return c.setLabel(&c.name, "Client names", args[2])
}

func clientGetName(c *client, _ [][]byte) error {
	if c.name == "" {
		c.out.Null()
	} else {
		c.out.String(c.name)
	}
	return nil
}

func clientSetInfo(c *client, args [][]byte) error {
	switch {
	case is(args[2], "LIB-NAME"):
		return c.setLabel(&c.library, string(args[2]), args[3])
	case is(args[2], "LIB-VER"):
		return c.setLabel(&c.libVer, string(args[2]), args[3])
	}
	return failf("ERR Unrecognized option '%.128s'", args[2])
}

func clientReply(c *client, args [][]byte) error {
	switch {
	case is(args[2], "ON"):
		c.replies = replyOn
	case c.executing:
		return failure("ERR CLIENT REPLY cannot be used inside a transaction")
	case is(args[2], "OFF"):
		c.replies = replyOff
	case !is(args[2], "SKIP"):
		return errSyntax
	case c.replies != replyOff:
		c.replies = replySkipNext
	}
	c.out.OK()
	return nil
}

func clientUnblock(c *client, args [][]byte) error {
	if len(args) > 4 {
		return subcommandSyntax(args)
	}
	withError := len(args) == 4 && is(args[3], "ERROR")
	if len(args) == 4 && !withError && !is(args[3], "TIMEOUT") {
		return failure("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := integer(args[2])
	if err != nil {
		return err
	}
	var b *blockedRead
	if other, ok := c.server.clients.Load(id); ok {
		b = other.(*client).blockedRead()
	}
	c.out.Bool(b != nil)
	if b != nil && withError {
		b.finish(c.tx, failure("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
	} else if b != nil {
		b.timeOut(c.tx)
	}
	return nil
}
