package server

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/weirmq/weir/adapters/resp/internal/script"
	"github.com/weirmq/weir/broker"
)

// scriptHost runs the commands of one script, as its client. c.out holds the reply of the latest.
type scriptHost struct {
	c        *client
	script   *script.Script
	readOnly bool
	refused  bool // one of Weir's limits or rules has refused a command
}

// scriptable reports whether a script may run a command. Those that concern the connection are left out, as in Redis.
func (cmd *command) scriptable() bool {
	root := cmp.Or(cmd.parent, cmd)
	return cmd.word == "HELP" || cmd.flags&(immediate|subscribes|logsIn) == 0 && cmd.group != "scripting" &&
		!slices.Contains([]string{"client", "config", "latency", "role", "unwatch"}, root.name)
}

// effect returns what a command that has succeeded may have done.
func (cmd *command) effect() script.Effect {
	switch cmd.name {
	case "xadd", "weir.delay", "publish", "spublish":
		return script.Added
	}
	if cmd.flags&write != 0 {
		return script.Changed
	}
	return script.NoChange
}

// Call implements [script.Host].
func (h *scriptHost) Call(args [][]byte, v3 bool, room int) ([]byte, script.Effect) {
	c, cmd, effect := h.c, commandOf(args), script.NoChange
	c.out.truncate(mark{})
	c.out.V3 = v3
	err := h.admit(cmd, args)
	if err != nil {
		if cmd != nil {
			c.server.statsOf(cmd).rejected.Add(1)
		}
		c.server.fail(c.out, err)
	} else if err = c.call(cmd, args); err == nil {
		effect = cmd.effect()
	}
	h.refused = h.refused || err != nil && refused(err)
	if len(c.out.inserts) == 0 {
		return c.out.Buf, effect
	} else if effect == script.Changed && cmd.group != "stream" {
		room = c.out.size() + room // the reply may be all that is left of a value
	}
	if c.out.size() > room {
		return nil, effect
	}
	return broker.Gather(room, func(out *broker.Output) { c.encodeReply(out, c.out) }), effect
}

func (h *scriptHost) admit(cmd *command, args [][]byte) error {
	switch {
	case cmd == nil:
		if why := notServed(args[0]); why != "" {
			return failure("ERR Unknown Redis command called from script: " + why)
		}
		return failure("ERR Unknown Redis command called from script")
	case !cmd.takes(len(args)):
		return failure("ERR Wrong number of args calling Redis command from script")
	case !cmd.scriptable():
		return failure("ERR This Redis command is not allowed from script")
	case h.readOnly && cmd.effect() != script.NoChange:
		return failure("ERR Write commands are not allowed from read-only scripts.")
	}
	for _, arg := range args {
		if limit := h.c.parser.MaxArg; len(arg) > limit {
			return limitError{failf("ERR an argument has %d bytes, and the limit is %d: see max_entry_size", len(arg), limit)}
		}
	}
	return cmp.Or(h.c.tx.Room(), h.c.authorize(cmd, args))
}

// Permits implements [script.Host].
func (h *scriptHost) Permits(args [][]byte) (bool, error) {
	switch cmd := commandOf(args); {
	case cmd == nil:
		return false, failure("ERR Invalid command passed to redis.acl_check_cmd()")
	case !cmd.takes(len(args)):
		return false, failure("ERR Wrong number of args for redis.acl_check_cmd()")
	case cmd.name == "publish" || cmd.name == "spublish":
		return h.c.conn.User().MayPublish(string(args[1])) == nil, nil
	case cmd.name == "xread":
		return h.c.mayAll(broker.Read, cmd.keysOf(args)), nil
	case cmd.name == "xreadgroup":
		return h.c.mayAll(broker.Consume, cmd.keysOf(args)), nil
	default:
		return h.c.authorize(cmd, args) == nil, nil
	}
}

func (c *client) mayAll(right broker.Right, keys [][]byte) bool {
	return !slices.ContainsFunc(keys, func(key []byte) bool { return c.conn.User().May(right, c.str(key)) != nil })
}

// Log implements [script.Host].
func (h *scriptHost) Log(level int, message string) {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	h.c.logScript(&h.c.server.scriptMessages, levels[level], "a script logged a message", h.script, "message", message)
}
