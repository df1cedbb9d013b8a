package script

import (
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

type (
	functions map[string]func(thread) int
	constants map[string]lua.LValue
)

// library returns a read-only table.
func (m *Machine) library(fns functions, values constants) *lua.LTable {
	table := &lua.LTable{Metatable: lua.LNil}
	for _, name := range slices.Sorted(maps.Keys(fns)) {
		table.RawSetString(name, native(fns[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		table.RawSetString(name, values[name])
	}
	m.readOnly[table] = true
	return table
}

// openLibraries makes all that a script can reach. Every table of it is read-only.
func (m *Machine) openLibraries() {
	stringLibrary := m.library(stringFunctions(), nil)
	m.newState().SetMetatable(lua.LString(""), m.library(stringArithmetic(), constants{"__index": stringLibrary}))
	m.globals = m.library(baseFunctions(), constants{
		"_VERSION":  lua.LString(lua.LuaVersion),
		"string":    stringLibrary,
		"table":     m.library(tableFunctions(), nil),
		"math":      m.library(mathFunctions(), constants{"pi": lua.LNumber(math.Pi), "huge": lua.LNumber(math.Inf(1))}),
		"bit":       m.library(bitFunctions(), nil),
		"coroutine": m.library(coroutineFunctions(), nil),
		"cjson":     m.library(jsonFunctions(), constants{"null": jsonNull}),
		"redis":     m.library(redisFunctions(), redisConstants()),
	})
	m.globals.RawSetString("_G", m.globals)
	m.globals.Metatable = m.library(functions{"__index": func(t thread) int {
		return t.fail("Script attempted to access nonexistent global variable '%.128s'", describe(t.Get(2)))
	}}, nil)
	m.env = m.library(nil, nil)
	m.env.Metatable = m.library(functions{"__newindex": func(t thread) int { return t.fail(readOnlyMessage) }}, constants{"__index": m.globals})
}
