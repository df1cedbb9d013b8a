package script

import (
	"iter"

	lua "github.com/yuin/gopher-lua"
)

// coroutine runs a function on a goroutine of its own, in turns with its caller. gopher-lua's coroutines would catch a stop.
type coroutine struct {
	handle *lua.LState // the value that scripts hold; it never runs
	fn     lua.LValue
	status string
	passed []lua.LValue // to the coroutine by resume, and back by yield or return
	raised lua.LValue

	resume func() (struct{}, bool) // nil until it starts
	yield  func(struct{}) bool
	cancel func()
}

// coroutineCost is the memory of a coroutine that is not running.
const coroutineCost = 1024

func coroutineFunctions() functions {
	return functions{
		"resume": coroutineResume, "yield": coroutineYield, "wrap": coroutineWrap,

		"create": func(t thread) int { return t.result(t.newCoroutine().handle) },
		"status": func(t thread) int { return t.string(t.coroutineArg().status) },
		"running": func(t thread) int {
			if t.m.current == nil {
				return t.result(lua.LNil)
			}
			return t.result(t.m.current.handle)
		},
	}
}

func (t thread) newCoroutine() *coroutine {
	t.m.allocate(coroutineCost)
	co := &coroutine{handle: new(lua.LState), fn: t.functionArg(1), status: "suspended"}
	if t.m.coroutines == nil {
		t.m.coroutines = map[*lua.LState]*coroutine{}
	}
	t.m.coroutines[co.handle] = co
	return co
}

func (t thread) coroutineArg() *coroutine {
	handle, ok := t.Get(1).(*lua.LState)
	if !ok {
		t.badArg(1, "coroutine expected")
	}
	return t.m.coroutines[handle]
}

// values returns the thread's values from that position on.
func (t thread) values(first int) []lua.LValue {
	values := make([]lua.LValue, t.GetTop()-first+1)
	for i := range values {
		values[i] = t.Get(first + i)
	}
	return values
}

// take returns the values that were passed, and forgets them.
func (co *coroutine) take() (values []lua.LValue) {
	values, co.passed = co.passed, nil
	return values
}

// enter runs a coroutine until it yields or ends.
func (m *Machine) enter(co *coroutine, args []lua.LValue) (results []lua.LValue, raised lua.LValue) {
	if co.status != "suspended" {
		return nil, lua.LString("cannot resume " + co.status + " coroutine")
	} else if co.resume == nil {
		co.resume, co.cancel = iter.Pull(func(yield func(struct{}) bool) {
			co.yield = yield
			m.runCoroutine(co)
		})
	}
	caller := m.current
	if caller != nil {
		caller.status = "normal"
	}
	m.current, co.status, co.passed = co, "running", args
	if _, yielded := co.resume(); yielded {
		co.status = "suspended"
	} else {
		co.status = "dead"
	}
	if m.current = caller; m.stopped != nil {
		panic(halt{})
	} else if caller != nil {
		caller.status = "running"
	}
	return co.take(), co.raised
}

func (m *Machine) runCoroutine(co *coroutine) {
	defer func() {
		if reason := recover(); reason != nil {
			m.noteCrash(reason)
		}
	}()
	t := m.newThread()
	t.Push(co.fn)
	t.result(co.take()...)
	co.raised = t.protect()
	co.passed = t.values(1)
	t.release()
}

// end unwinds the goroutine of a coroutine that is still suspended when its script ends.
func (co *coroutine) end() {
	if co.cancel != nil {
		co.cancel()
	}
}

func coroutineResume(t thread) int {
	results, raised := t.m.enter(t.coroutineArg(), t.values(2))
	if raised != nil {
		return t.result(lua.LFalse, raised)
	}
	return t.result(lua.LTrue) + t.result(results...)
}

func coroutineYield(t thread) int {
	co := t.m.current
	if co == nil {
		return t.raise(lua.LString("attempt to yield across metamethod/C-call boundary"))
	}
	if co.passed = t.values(1); !co.yield(struct{}{}) {
		panic(halt{})
	}
	return t.result(co.take()...)
}

func coroutineWrap(t thread) int {
	co := t.newCoroutine()
	return t.result(native(func(t thread) int {
		results, raised := t.m.enter(co, t.values(1))
		if message, ok := raised.(lua.LString); ok {
			return t.fail("%s", message)
		} else if raised != nil {
			return t.raise(raised)
		}
		return t.result(results...)
	}))
}
