package script

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

// Host runs a script's commands. A panic in a Host comes out of Machine.Run.
type Host interface {
	// Call runs a command. The Host may keep args, and the reply is valid until its next call. If the reply would have
	// more than room bytes, it may return nil instead.
	Call(args [][]byte, v3 bool, room int) (reply []byte, effect Effect)
	// Permits reports whether the script's user may run a command.
	Permits(args [][]byte) (bool, error)
	// Log reports a message. The levels are from 0, for debugging, to 3, for a warning.
	Log(level int, message string)
}

// Effect is what a command may have done to the data. A greater one includes the lesser.
type Effect int

// The effects of commands.
const (
	NoChange Effect = iota
	Wrote
	Removed // or acknowledged something
)

// Limits bounds one run of a script.
type Limits struct {
	// Time is for a script that has written. One that has not gets a tenth of it.
	Time time.Duration
	// Memory is the bytes that it may allocate in all, whether or not it still uses them.
	Memory int
}

// Job is a script with all that it needs to run.
type Job struct {
	Script     *Script
	Keys, Args [][]byte
	Host       Host
	Limits     Limits
}

// Result says how a script ended.
type Result struct {
	// Err is the error that the script raised, or that says why it was stopped. Its text is the whole reply.
	Err error
	// FromCommand says that Err came from one of the script's commands.
	FromCommand bool
	// Stopped says that the script did not raise Err, but met a limit.
	Stopped bool
	// Effect is the greatest of its commands'.
	Effect Effect
	// Calls are the commands that it ran.
	Calls []Call
	// Elapsed is the time that counted towards its limit.
	Elapsed time.Duration
}

// Call is a command that a script ran, with its reply in RESP. The reply is empty if it was too large for the script.
type Call struct {
	Args  [][]byte
	Reply string
}

// Machine runs one script at a time. A script can change nothing that outlasts its run: the libraries are read-only,
// and the threads are emptied.
type Machine struct {
	meter
	run
	hook     hook
	shared   *lua.Global // gopher-lua's state that all threads share
	globals  *lua.LTable
	env      *lua.LTable // where compiled code looks for globals; it is empty, so that every assignment fails
	readOnly map[*lua.LTable]bool
	idle     []*lua.LState
	pinned   int // see recycleThreads
}

// run is the state of the running script.
type run struct {
	job     Job
	v3      bool // see redis.setresp
	effect  Effect
	calls   []Call
	inHost  bool
	fatal   any // a panic of the Host
	threads threadCount
	source  string // where the latest error was raised
	line    int

	coroutines map[*lua.LState]*coroutine
	current    *coroutine
	random     *rand.Rand
	json       jsonSettings
}

// NewMachine returns an idle Machine.
func NewMachine() *Machine {
	m := &Machine{readOnly: map[*lua.LTable]bool{}}
	m.now, m.cpuTime = time.Now, processCPUTime
	m.hook = hook{context.Background(), m}
	m.timer = time.AfterFunc(0, func() { m.due.Store(true) })
	m.openLibraries()
	return m
}

// Run runs a script, and writes its reply to out. If the Result has an error, it writes nothing.
func (m *Machine) Run(job Job, out *protocol.Writer) (result Result) {
	m.run = run{job: job, json: defaultJSON}
	m.checked, m.elapsed, m.allocated, m.stopped = m.now(), 0, 0, nil
	start := len(out.Buf)
	defer func() {
		if reason := recover(); reason != nil {
			m.noteCrash(reason)
			out.Buf = out.Buf[:start]
			result = Result{Err: protocol.Errorf("ERR the script was stopped: %v.", m.stopped), Stopped: true}
		}
		m.readClock(false)
		result.Effect, result.Calls, result.Elapsed = m.effect, m.calls, m.elapsed
		fatal := m.fatal
		if m.cleanUp(); fatal != nil {
			panic(fatal)
		}
	}()
	m.globals.RawSetString("KEYS", m.stringList(job.Keys))
	m.globals.RawSetString("ARGV", m.stringList(job.Args))
	t := m.newThread()
	t.Push(&lua.LFunction{Env: m.env, Proto: job.Script.proto})
	if raised := t.protect(); raised != nil {
		result = m.failure(raised)
	} else {
		m.writeReply(out, t.Get(1), 0)
	}
	t.release()
	return result
}

func (m *Machine) stringList(values [][]byte) *lua.LTable {
	list := m.newTable(len(values))
	for _, value := range values {
		m.allocate(len(value))
		m.push(list, lua.LString(value))
	}
	return list
}

// failure returns the result for an error that the script did not catch.
func (m *Machine) failure(raised lua.LValue) (result Result) {
	message := "ERR " + describe(raised)
	if table, ok := raised.(*lua.LTable); ok {
		if message, ok = toString(table.RawGetString("err")); !ok {
			message = "ERR unknown error"
		}
		result.FromCommand = table.RawGetString(countedField) == lua.LTrue
	}
	result.Err = protocol.Errorf("%.65536s script: %s, on @%s:%d.", message, m.job.Script.Digest, m.source, m.line)
	return result
}

var errEnded = errors.New("the script has ended")

// cleanUp removes every trace of the script.
func (m *Machine) cleanUp() {
	stopped := m.stopped != nil
	m.stopped = errEnded
	for _, co := range m.coroutines {
		co.end()
	}
	m.globals.RawSetString("KEYS", lua.LNil)
	m.globals.RawSetString("ARGV", lua.LNil)
	m.recycleThreads(stopped)
	m.run = run{}
}

// noteCrash turns a Go panic into a stop. If the panic is the Host's, it also keeps it for Run to raise again.
func (m *Machine) noteCrash(reason any) {
	if m.stopped != nil {
		return
	}
	if m.stopped = fmt.Errorf("the interpreter failed: %v", reason); m.inHost {
		m.fatal = fmt.Sprintf("%v\n\n%s", reason, debug.Stack())
	}
}
