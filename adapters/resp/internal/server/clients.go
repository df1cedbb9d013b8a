package server

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxLabel is the longest name that a client may give itself or its library.
const maxLabel = 4096

// label checks text that will stand in CLIENT LIST.
func label(what string, text []byte) (string, error) {
	if slices.ContainsFunc(text, func(b byte) bool { return b < '!' || b > '~' }) {
		return "", failf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	if len(text) > maxLabel {
		return "", failf("ERR %s cannot be longer than %d bytes.", what, maxLabel)
	}
	return string(text), nil
}

func (c *client) setLabel(to *string, what string, text []byte) error {
	value, err := label(what, text)
	if err == nil {
		*to = value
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
	other := c.server.clients[id]
	blocked := other != nil && other.blocked != nil
	if c.out.Bool(blocked); blocked {
		other.within(c.tx, func() {
			if withError {
				other.unblock(failure("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
			} else {
				other.timeOut()
			}
		})
	}
	return err
}

func (c *client) describe(now int64) string {
	var flags string
	for _, flag := range []word{{"P", c.subscriptions() > 0}, {"x", c.multi != nil}, {"b", c.blocked != nil}, {"t", c.tracking.on}} {
		if flag.set {
			flags += flag.text
		}
	}
	queued, queuedBytes, cmd := -1, 0, "NULL"
	if c.multi != nil {
		queued, queuedBytes = len(c.multi.queue), c.multi.bytes
	}
	if c.latest != nil {
		cmd = c.latest.name
	}
	// Clients parse the sizes of Redis's buffers, which have no counterpart here.
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=0 multi=%d watch=%d "+
		"qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=%d obl=0 oll=0 omem=0 tot-mem=0 events=r cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.conn.RemoteAddr(), c.conn.LocalAddr(), c.name, (now-c.createdAt)/1000, (now-c.activeAt)/1000, cmp.Or(flags, "N"),
		len(c.channels), len(c.patterns), queued, len(c.watched), queuedBytes, cmd, c.userName(), c.out.Version(), c.library, c.libVer)
}

func clientInfo(c *client, _ [][]byte) error {
	c.out.Text(c.describe(c.tx.Now()))
	return nil
}

// filter picks clients.
type filter func(*client) bool

func (s *server) pick(filters ...filter) []*client {
	picked := slices.SortedFunc(maps.Values(s.clients), func(a, b *client) int { return cmp.Compare(a.id, b.id) })
	for _, f := range filters {
		picked = slices.DeleteFunc(picked, func(c *client) bool { return !f(c) })
	}
	return picked
}

func typeFilter(name []byte) (filter, error) {
	switch {
	case is(name, "NORMAL"), is(name, "PUBSUB"):
		subscribed := is(name, "PUBSUB")
		return func(c *client) bool { return c.subscriptions() > 0 == subscribed }, nil
	case is(name, "MASTER"), is(name, "REPLICA"), is(name, "SLAVE"):
		return func(*client) bool { return false }, nil
	}
	return nil, failf("ERR Unknown client type '%.128s'", name)
}

func clientList(c *client, args [][]byte) error {
	var filters []filter
	switch {
	case len(args) == 4 && is(args[2], "TYPE"):
		f, err := typeFilter(args[3])
		if err != nil {
			return err
		}
		filters = append(filters, f)
	case len(args) > 3 && is(args[2], "ID"):
		ids := map[int64]bool{}
		for _, arg := range args[3:] {
			id, err := integerOr(arg, "ERR Invalid client ID")
			if ids[id] = true; err != nil {
				return err
			}
		}
		filters = append(filters, func(c *client) bool { return ids[c.id] })
	case len(args) > 2:
		return errSyntax
	}
	var text strings.Builder
	for _, other := range c.server.pick(filters...) {
		text.WriteString(other.describe(c.tx.Now()))
	}
	c.out.Text(text.String())
	return nil
}
