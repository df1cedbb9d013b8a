package server

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/weirmq/weir/adapters/resp/internal/script"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// scriptHost runs the commands of one script, as its client. c.out holds the reply of the latest.
type scriptHost struct {
	c        *client
	script   *script.Script
	readOnly bool
	// mayRemove says that there is room for a transcript, or that the script does without.
	mayRemove bool
	refused   bool // one of Weir's limits or rules has refused a command
}

// scriptable reports whether a script may run a command. Those that concern the connection are left out, as in Redis.
func (cmd *command) scriptable() bool {
	root := cmp.Or(cmd.parent, cmd)
	return cmd.word == "HELP" || cmd.flags&(immediate|subscribes|logsIn) == 0 && cmd.group != "scripting" &&
		!slices.Contains([]string{"client", "config", "latency", "role", "unwatch"}, root.name)
}

// effectOf returns what a command may do.
func effectOf(cmd *command, args [][]byte) script.Effect {
	switch cmd.name {
	case "publish", "spublish", "xadd", "weir.delay", "xclaim", "xautoclaim", "weir.nack", "weir.extend", "xgroup|create",
		"xgroup|createconsumer", "expire", "pexpire", "expireat", "pexpireat", "persist", "getex":
		return script.Wrote
	case "xreadgroup":
		if !slices.ContainsFunc(args, func(arg []byte) bool { return is(arg, "NOACK") }) {
			return script.Wrote
		}
	}
	switch {
	case cmd.flags&stores != 0:
		return script.Wrote
	case cmd.flags&write != 0:
		return script.Removed
	}
	return script.NoChange
}

// foundNothing reports whether a reply is 0, empty or null.
func foundNothing(r *reply) bool {
	switch string(r.Buf) {
	case ":0\r\n", "*0\r\n", "$-1\r\n", "*-1\r\n", "_\r\n":
		return len(r.inserts) == 0
	}
	return false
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
		if effect = effectOf(cmd, args); effect == script.Removed && foundNothing(c.out) {
			effect = script.Wrote
		}
	}
	h.refused = h.refused || err != nil && refused(err)
	if len(c.out.inserts) == 0 {
		return c.out.Buf, effect
	} else if effect == script.Removed && cmd.group != "stream" {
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
			return limitError{failure("ERR Unknown Redis command called from script: " + why)}
		}
		return failure("ERR Unknown Redis command called from script")
	case !cmd.takes(len(args)):
		return failure("ERR Wrong number of args calling Redis command from script")
	case !cmd.scriptable():
		return failure("ERR This Redis command is not allowed from script")
	case h.readOnly && effectOf(cmd, args) != script.NoChange:
		return failure("ERR Write commands are not allowed from read-only scripts.")
	}
	for _, arg := range args {
		if limit := h.c.parser.MaxArg; len(arg) > limit {
			return limitError{failf("ERR an argument has %d bytes, and the limit is %d: see max_entry_size", len(arg), limit)}
		}
	}
	if err := cmp.Or(h.c.tx.Room(), h.c.authorize(cmd, args)); err != nil {
		return err
	}
	return h.admitRemoval(cmd, args)
}

// admitRemoval refuses a command that removes something while no transcript could be stored. It lets a script delete
// strings, because that is how locks are released.
func (h *scriptHost) admitRemoval(cmd *command, args [][]byte) error {
	if h.mayRemove || effectOf(cmd, args) != script.Removed {
		return nil
	} else if cmd.name == "del" || cmd.name == "unlink" || cmd.name == "delex" {
		if !slices.ContainsFunc(cmd.keysOf(args), func(key []byte) bool {
			kind := h.c.typeOf(h.c.str(key))
			return kind != core.NoKey && kind != core.StringKey
		}) {
			return nil
		}
	}
	if err := h.c.transcriptRoom(); err != nil {
		return limitError{failf("ERR a script may not remove or acknowledge anything while its transcript could not be stored: %v", err)}
	}
	h.mayRemove = true
	return nil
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
