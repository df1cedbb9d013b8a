package script

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

const (
	// maxThreads bounds the nested calls of pcall and the unfinished coroutines together.
	maxThreads = 64
	// maxCalls and maxStack bound the nested calls and the values of one thread.
	maxCalls = 1000
	maxStack = 32 << 10
	// maxResults is the most values that unpack or string.byte may return.
	maxResults = 16 << 10
	// smallStack is the size at which a thread's stack starts.
	smallStack = 256
)

// thread is a Lua stack. The script, each pcall and each coroutine have their own. An error in gopher-lua detaches all
// of a thread's closures from their variables, so it must not share a thread with code that goes on.
type thread struct {
	*lua.LState
	m *Machine
}

type threadCount struct{ inUse, most int }

// native makes a Lua function of fn, which returns how many results it has pushed.
func native(fn func(thread) int) *lua.LFunction {
	return &lua.LFunction{IsG: true, GFunction: func(l *lua.LState) int { return fn(thread{l, l.Context().(*hook).m}) }}
}

func (m *Machine) newState() *lua.LState {
	l := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: maxCalls, RegistrySize: smallStack, RegistryMaxSize: maxStack, RegistryGrowStep: maxStack / 8,
	})
	if m.shared == nil {
		m.shared = l.G
	}
	l.G = m.shared
	l.SetContext(&m.hook)
	return l
}

// newThread returns an empty thread.
func (m *Machine) newThread() thread {
	if m.threads.inUse++; m.threads.inUse > maxThreads {
		m.stop("it had more than %d nested calls of pcall and unfinished coroutines", maxThreads)
	} else if m.threads.inUse > m.threads.most {
		m.threads.most++
		m.allocate(threadCost)
	}
	if len(m.idle) == 0 {
		return thread{m.newState(), m}
	}
	l := m.idle[len(m.idle)-1]
	m.idle = m.idle[:len(m.idle)-1]
	return thread{l, m}
}

func (t thread) release() {
	t.SetTop(0)
	t.m.idle = append(t.m.idle, t.LState)
	t.m.threads.inUse--
}

const (
	// idleThreads is how many threads are kept for the next script.
	idleThreads = 4
	// maxPinned is how much memory of earlier scripts they may refer to.
	maxPinned = 4 << 20
)

// recycleThreads prepares the threads for the next script. No script can read their old call frames, or the values above
// the top of a stack, but those keep earlier scripts' data in memory. So the threads are dropped before that adds up.
func (m *Machine) recycleThreads(stopped bool) {
	m.pinned += m.allocated - m.threads.most*threadCost + m.job.Script.Size
	if stopped || m.pinned > maxPinned || len(m.idle) > idleThreads {
		m.idle, m.pinned = nil, 0
	}
	for _, l := range m.idle {
		l.SetTop(smallStack) // this clears all that most scripts have used
		l.SetTop(0)
	}
}

// protect calls the function at the bottom of the thread with the values above it. It leaves the results in the thread,
// or returns the error that was raised.
func (t thread) protect() (raised lua.LValue) {
	t.Insert(guard, 1)
	err := t.PCall(t.GetTop()-1, lua.MultRet, nil)
	if t.m.stopped != nil {
		panic(halt{})
	} else if err == nil {
		return nil
	}
	raised = err.(*lua.ApiError).Object //nolint:errorlint // PCall returns nothing else
	if message, ok := raised.(lua.LString); ok {
		t.m.allocate(len(message))
	}
	return raised
}

// guard is the outermost call of every thread. It sees a panic while the failed calls are still on the stack.
var guard = native(func(t thread) int {
	defer func() {
		if reason := recover(); reason != nil {
			err, ok := reason.(*lua.ApiError)
			if ok {
				t.notePlace()
			} else {
				t.m.noteCrash(reason)
				err = &lua.ApiError{Object: lua.LNil}
			}
			err.StackTrace = "-" // PCall would make one, with a line for every tail call
			panic(err)
		}
	}()
	t.Call(t.GetTop()-1, lua.MultRet)
	return t.GetTop()
})

// notePlace records the innermost line of Lua.
func (t thread) notePlace() {
	for level := range 3 {
		if source, line := t.place(level); line > 0 {
			t.m.source, t.m.line = source, line
			return
		}
	}
}

// place returns where a call has got to. Level 0 is the running function, and 1 its caller. A Go function has no line.
func (t thread) place(level int) (source string, line int) {
	frame, ok := t.GetStack(level)
	if !ok {
		return "", 0
	}
	_, _ = t.GetInfo("Sl", frame, lua.LNil) // it fails only for unknown letters
	return frame.Source, frame.CurrentLine
}

// where is place as the start of an error message.
func (t thread) where(level int) string {
	if source, line := t.place(level); line > 0 {
		return fmt.Sprintf("%s:%d: ", source, line)
	}
	return ""
}

// raise raises a Lua error. Like fail, it has a result only so that a function can return it.
func (t thread) raise(value lua.LValue) int {
	t.Error(value, 0)
	return 0
}

// fail raises a Lua error that names the caller's line.
func (t thread) fail(format string, args ...any) int {
	return t.raise(lua.LString(t.where(1) + fmt.Sprintf(format, args...)))
}

// apply calls a function, and returns its first result.
func (t thread) apply(fn lua.LValue, args ...lua.LValue) lua.LValue {
	t.Push(fn)
	t.Call(t.result(args...), 1)
	defer t.Pop(1)
	return t.Get(-1)
}

// result pushes values, and counts them.
func (t thread) result(values ...lua.LValue) int {
	for _, v := range values {
		t.Push(v)
	}
	return len(values)
}

func (t thread) number(n int) int { return t.result(lua.LNumber(n)) }

func (t thread) string(s string) int { return t.result(lua.LString(s)) }
