package server

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

// failure is an error whose text is the whole reply, code included.
type failure string

func (f failure) Error() string { return string(f) }

func failf(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

const (
	errSyntax    = failure("ERR syntax error")
	errInteger   = failure("ERR value is not an integer or out of range")
	errNoSuchKey = failure("ERR no such key")
)

type replyMode uint8

const (
	replyOn replyMode = iota
	replyOff
	replySkipNext
	replySkip
)

// run answers one request.
func (c *client) run(request *protocol.Request, clock *clock) {
	start := c.out.mark()
	if c.replies == replySkipNext {
		c.replies = replySkip
	}
	cmd, err := c.admit(request)
	clock.switchTo(cmd)
	switch {
	case err != nil:
		c.reject(cmd, err)
		c.countRefusal()
	case c.multi != nil && cmd.flags&immediate == 0:
		c.enqueue(cmd, request.Args)
	default:
		c.call(cmd, request.Args)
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

// admit finds the command, and says if it cannot run at all.
func (c *client) admit(request *protocol.Request) (*command, error) {
	if request.Refusal != "" {
		c.closing = request.Fatal
		return nil, failure(request.Refusal)
	}
	args := request.Args
	cmd := c.latest
	if cmd == nil || cmd.parent != nil || !is(args[0], cmd.word) {
		cmd = lookup(commands, args[0])
	}
	if cmd == nil {
		// A web page can make a browser send HTTP here, with commands as the body.
		c.closing = is(args[0], "POST") || is(args[0], "HOST:")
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
	if !cmd.takes(len(args)) {
		return cmd, wrongArity(cmd.name)
	}
	if err := c.authorize(cmd, args); err != nil {
		return cmd, err
	}
	if c.subscriptions() > 0 && !c.out.V3 && cmd.flags&(subscribes|whileSubscribed) == 0 {
		return cmd, failf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.name)
	}
	return cmd, nil
}

func wrongArity(name string) error {
	return failf("ERR wrong number of arguments for '%s' command", name)
}

func subcommandSyntax(args [][]byte) error {
	return failf("ERR unknown subcommand or wrong number of arguments for '%.128s'. Try %s HELP.", args[1], strings.ToUpper(string(args[0])))
}

func unknownCommand(args [][]byte) error {
	text := fmt.Sprintf("ERR unknown command '%.128s'", args[0])
	if why := notServed(args[0]); why != "" {
		return failure(text + ": " + why)
	}
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) < 128 {
			quoted = fmt.Appendf(quoted, "'%s' ", arg[:min(len(arg), 128-len(quoted))])
		}
	}
	if len(args) > 1 {
		text += ", with args beginning with: " + string(quoted)
	}
	return failure(text)
}

// reject answers a request that is not run or queued, which spoils a transaction.
func (c *client) reject(cmd *command, err error) {
	if cmd != nil {
		c.server.stats.of(cmd).rejected++
	}
	if cmd == execCommand {
		c.discard()
		err = failure("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(cmp.Or(inRedisWords(err), err.Error()), "ERR "))
	} else if c.multi != nil {
		c.multi.spoil()
	}
	c.fail(err)
}

// call runs a command. One that returns an error has the error as its whole reply.
func (c *client) call(cmd *command, args [][]byte) {
	stats, start := c.server.stats.of(cmd), c.out.mark()
	stats.calls++
	err := cmd.run(c, args)
	if err != nil && missing(err) {
		// The stream or group went while entries loaded. Starting over finds Redis's words for it.
		c.out.truncate(start)
		c.tx.Isolate()
		err = cmd.run(c, args)
	}
	if err != nil {
		stats.failed++
		c.out.truncate(start)
		c.fail(err)
	} else if c.blocked != nil {
		c.blocked.cmd = cmd
		stats.calls-- // as in Redis, it counts when it ends
	}
	if c.tracking.on && cmd.flags&readOnly != 0 {
		c.track(cmd.keysOf(args))
	}
}

func (c *client) fail(err error) {
	text := err.Error()
	if f := failure(""); !errors.As(err, &f) {
		text = cmp.Or(inRedisWords(err), "ERR "+text)
	}
	code, _, _ := strings.Cut(text, " ")
	c.server.stats.errors[code]++
	c.out.Error(text)
}
