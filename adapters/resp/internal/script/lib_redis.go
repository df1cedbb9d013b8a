package script

import (
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

const (
	// callCost is the memory of a Call, and argCost what each of its arguments adds to its bytes.
	callCost = 128
	argCost  = 48
	// The bytes of a command and of its reply count this many times, for the copies that the broker makes.
	argCopies, replyCopies = 4, 2
	// maxLogged is the most bytes of a message of redis.log.
	maxLogged = 1024
	// replicateAll is redis.REPL_ALL.
	replicateAll = 3
)

func redisFunctions() functions {
	return functions{
		"call": redisCall, "pcall": redisPcall, "setresp": redisSetResp, "log": redisLog, "sha1hex": redisSHA1,
		"acl_check_cmd": redisCheckCommand, "set_repl": redisSetRepl, "error_reply": redisErrorReply, "status_reply": redisStatusReply,

		"replicate_commands": func(t thread) int { return t.result(lua.LTrue) },
		"breakpoint":         func(t thread) int { return t.result(lua.LFalse) }, // as in Redis outside its debugger
		"debug":              func(thread) int { return 0 },
	}
}

func redisConstants() constants {
	version := 0
	for part := range strings.SplitSeq(protocol.RedisVersion, ".") {
		n, _ := strconv.Atoi(part)
		version = version<<8 | n
	}
	values := constants{"REDIS_VERSION": lua.LString(protocol.RedisVersion)}
	for name, n := range map[string]int{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": 3, "REDIS_VERSION_NUM": version,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll,
	} {
		values[name] = lua.LNumber(n)
	}
	return values
}

// errorTable returns the Lua form of an error reply.
func (m *Machine) errorTable(text string) *lua.LTable { return m.record("err", lua.LString(text)) }

// refuse raises an error as the functions of this library do.
func (t thread) refuse(message string) int { return t.raise(t.m.errorTable("ERR " + message)) }

// commandArgs returns a copy of the function's arguments, or the reason why they make no command.
func (t thread) commandArgs() (args [][]byte, problem string) {
	if t.GetTop() == 0 {
		return nil, "Please specify at least one argument for this redis lib call"
	}
	size := 0
	for i := 1; i <= t.GetTop(); i++ {
		switch v := t.Get(i).(type) {
		case lua.LString:
			size += len(v)
		case lua.LNumber:
			size += 32
		default:
			return nil, "Lua redis lib command arguments must be strings or integers"
		}
	}
	t.m.allocate(callCost + argCost*t.GetTop() + argCopies*size)
	args, all := make([][]byte, t.GetTop()), make([]byte, 0, size)
	for i := range args {
		start := len(all)
		if n, ok := t.Get(i + 1).(lua.LNumber); !ok {
			all = append(all, t.Get(i+1).String()...)
		} else if whole := toInteger(float64(n)); lua.LNumber(whole) == n && math.Abs(float64(n)) <= 1<<62 {
			all = strconv.AppendInt(all, whole, 10)
		} else {
			all = protocol.AppendDouble(all, float64(n))
		}
		args[i] = all[start:len(all):len(all)]
	}
	return args, ""
}

// command runs the function's arguments as a command.
func (t thread) command() (reply lua.LValue, failed bool) {
	m := t.m
	args, problem := t.commandArgs()
	if problem != "" {
		return m.errorTable("ERR " + problem), true
	}
	room := m.room() / replyCopies
	m.inHost = true
	raw, effect := m.job.Host.Call(args, m.v3, room)
	m.inHost, m.effect = false, max(m.effect, effect)

	// What a write has removed may be only in its reply, so that is recorded even if it is too large for the script.
	call := Call{Args: args}
	if effect == Removed || len(raw) <= room {
		call.Reply = string(raw)
	}
	if m.calls = append(m.calls, call); raw == nil {
		m.allocate(math.MaxInt)
	}
	m.allocate(replyCopies * len(raw))
	return t.readReply(&call.Reply), raw[0] == '-'
}

func redisCall(t thread) int {
	reply, failed := t.command()
	if failed {
		return t.raise(reply)
	}
	return t.result(reply)
}

func redisPcall(t thread) int {
	reply, _ := t.command()
	return t.result(reply)
}

func redisCheckCommand(t thread) int {
	args, problem := t.commandArgs()
	if problem != "" {
		return t.refuse(problem)
	}
	permitted, err := t.m.job.Host.Permits(args)
	if err != nil {
		return t.raise(t.m.errorTable(err.Error()))
	}
	return t.result(lua.LBool(permitted))
}

func redisSetResp(t thread) int {
	if t.GetTop() != 1 {
		return t.refuse("redis.setresp() requires one argument.")
	}
	version, _ := toNumber(t.Get(1))
	if version != 2 && version != 3 {
		return t.refuse("RESP version must be 2 or 3.")
	}
	t.m.v3 = version == 3
	return 0
}

func redisSetRepl(t thread) int {
	if flags, _ := toNumber(t.Get(1)); flags != replicateAll {
		return t.refuse("Weir logs and replicates every write, so redis.set_repl() takes only REPL_ALL")
	}
	return 0
}

func redisLog(t thread) int {
	level, ok := toNumber(t.Get(1))
	switch {
	case t.GetTop() < 2:
		return t.refuse("redis.log() requires two arguments or more.")
	case !ok:
		return t.refuse("First argument must be a number (log level).")
	case toInteger(level) < 0 || level >= 4:
		return t.refuse("Invalid log level.")
	}
	var message []byte
	for i := 2; i <= t.GetTop() && len(message) < maxLogged; i++ {
		if word, ok := toString(t.Get(i)); ok {
			message = append(append(message, word[:min(len(word), maxLogged-len(message))]...), ' ')
		}
	}
	t.m.job.Host.Log(int(level), strings.TrimSuffix(string(message), " "))
	return 0
}

func redisSHA1(t thread) int {
	if t.GetTop() != 1 {
		return t.refuse("wrong number of arguments")
	}
	s, _ := toString(t.Get(1))
	t.m.allocate(len(s))
	return t.string(Sum([]byte(s)).String())
}

const notOneString = "ERR wrong number or type of arguments"

func redisStatusReply(t thread) int {
	if t.GetTop() != 1 || t.Get(1).Type() != lua.LTString {
		return t.result(t.m.errorTable(notOneString))
	}
	return t.result(t.m.record("ok", t.Get(1)))
}

// redisErrorReply takes the first word as the error's code. A single word gets the code ERR.
func redisErrorReply(t thread) int {
	if t.GetTop() != 1 || t.Get(1).Type() != lua.LTString {
		return t.result(t.m.errorTable(notOneString))
	}
	code, message, found := strings.Cut(strings.TrimPrefix(t.stringArg(1), "-"), " ")
	if !found {
		code, message = "ERR", code
	}
	t.m.allocate(len(code) + len(message))
	return t.result(t.m.errorTable(code + " " + strings.Trim(message, "\r\n")))
}
