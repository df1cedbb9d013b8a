package server

import (
	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

// replyMode is the state of CLIENT REPLY.
type replyMode uint8

const (
	replyOn replyMode = iota
	replyOff
	replySkipNext
	replySkip
)

// find returns a request's command, or the reason why it has none.
func (c *client) find(request *protocol.Request) (*command, error) {
	if request.Refusal != "" {
		return nil, failure(request.Refusal)
	}
	args, cmd := request.Args, c.latest
	if cmd == nil || cmd.parent != nil || !is(args[0], cmd.word) {
		cmd = lookup(commands, args[0])
	}
	if cmd == nil {
		if c.conn.User().MayEnter() != nil {
			args = args[:1] // the rest may be a password
		}
		return nil, unknownCommand(args)
	}
	if cmd.subcommands != nil && len(args) > 1 {
		parent := cmd
		if cmd = lookup(parent.subcommands, args[1]); cmd == nil {
			return nil, failf("ERR unknown subcommand '%.128s'. Try %s HELP.", args[1], parent.word)
		}
	}
	c.latest = cmd
	return cmd, nil
}

// runsNow reports whether cmd exists and is not to be queued for EXEC.
func (c *client) runsNow(cmd *command) bool {
	return cmd != nil && (c.multi == nil || cmd.flags&immediate != 0)
}

func (c *client) needsTx(cmd *command) bool { return c.runsNow(cmd) && cmd.flags&local == 0 }

// runNext answers the first request in the queue. cmd and err are what find returned for it.
func (c *client) runNext(cmd *command, err error) {
	request, start := &c.requests[0], c.out.mark()
	c.requests = c.requests[1:]
	if c.replies == replySkipNext {
		c.replies = replySkip
	}
	c.switchClock(cmd)
	if err == nil {
		err = c.admit(cmd, request.Args)
	}
	switch {
	case err != nil:
		c.reject(cmd, err)
		c.closeIfUnwelcome(request)
	case c.runsNow(cmd):
		_ = c.call(cmd, request.Args) // it has written the error
	default:
		c.enqueue(cmd, request.Args)
	}
	if c.replies != replyOn && (cmd == nil || cmd.flags&subscribes == 0) {
		c.out.truncate(start)
	}
	if c.replies == replySkip {
		c.replies = replyOn
	}
	if c.multi == nil && cmd != cachingCommand {
		c.tracking.exception = false
	}
}

// admit returns the reason why a command may neither run nor be queued, or nil.
func (c *client) admit(cmd *command, args [][]byte) error {
	if !cmd.takes(len(args)) {
		return wrongArity(cmd.name)
	} else if len(args) > maxValueArgs && cmd.onValues() {
		return errValueArgs
	}
	if err := c.authorize(cmd, args); err != nil {
		return err
	}
	if c.subscriptionCount() > 0 && !c.out.V3 && cmd.flags&(subscribes|whileSubscribed) == 0 {
		return failf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.name)
	}
	return nil
}

// maxRefusals is how many requests may be refused before a client that has not logged in is disconnected.
const maxRefusals = 500

// closeIfUnwelcome ends the connection after a refused request, if the client must not go on.
func (c *client) closeIfUnwelcome(refused *protocol.Request) {
	if c.conn.User().MayEnter() != nil {
		c.refusals++
	}
	// A web page can make a browser send HTTP here, with commands as the body.
	http := len(refused.Args) > 0 && (is(refused.Args[0], "POST") || is(refused.Args[0], "HOST:"))
	if refused.Fatal || http || c.refusals >= maxRefusals {
		c.closing.Store(true)
	}
}

// reject answers a request that is neither run nor queued. Inside MULTI, that makes EXEC fail.
func (c *client) reject(cmd *command, err error) {
	if cmd != nil {
		c.server.statsOf(cmd).rejected.Add(1)
	}
	if cmd == execCommand {
		c.discard()
		err = execAbort(err)
	} else if c.multi != nil {
		*c.multi = transaction{aborted: true}
	}
	c.server.fail(c.out, err)
}

// call runs a command. If the command returns an error, the error replaces whatever it has written.
func (c *client) call(cmd *command, args [][]byte) (failed error) {
	stats, start := c.server.statsOf(cmd), c.out.mark()
	stats.calls.Add(1)
	err := cmd.run(c, args)
	if err != nil && missing(err) {
		// The stream or group was deleted while entries loaded. A second run gives Redis's reply for that.
		c.out.truncate(start)
		c.tx.Isolate()
		err = cmd.run(c, args)
	}
	if err != nil {
		stats.failed.Add(1)
		c.out.truncate(start)
		c.server.fail(c.out, err)
	} else if c.waiting {
		stats.calls.Add(-1) // as in Redis, a blocked read counts when it ends
	}
	if c.tracking.caches() && cmd.flags&readOnly != 0 {
		c.track(cmd.keysOf(args))
	}
	return err
}
