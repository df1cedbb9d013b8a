package script

// gopher-lua keeps every integer key below 2^26 in a table's array, so t[50000000] = 1 would take 800 MB. Here, the
// array only ever grows by one slot at its end, and never shrinks. An integer key beyond that is stored as a sparseKey,
// and moves to the array when the array reaches it. The array never ends in nil, but in a hole instead, so that
// LTable.Len is its size and takes constant time. So all code must use this file's functions for integer keys.

import (
	"math"
	"sort"

	lua "github.com/yuin/gopher-lua"
)

const readOnlyMessage = "Attempt to modify a readonly table"

// sparseKey is an integer key in the hash part of a table. Scripts never see one.
type sparseKey int

func (k sparseKey) String() string     { return lua.LNumber(k).String() }
func (sparseKey) Type() lua.LValueType { return lua.LTNumber }

// hole stands for nil in a table's array. Scripts never see one.
type hole struct{}

func (hole) String() string       { return "nil" }
func (hole) Type() lua.LValueType { return lua.LTNil }

// setSlot sets a slot of a table's array, or adds one at its end.
func setSlot(table *lua.LTable, i int, value lua.LValue) {
	if value == lua.LNil && i >= table.Len() {
		value = hole{}
	}
	table.RawSetInt(i, value)
}

func isNil(v lua.LValue) bool { return v == lua.LNil || v == hole{} }

// arrayIndex reports whether gopher-lua would keep a key in the array.
func arrayIndex(key lua.LValue) (int, bool) {
	n, _ := key.(lua.LNumber)
	return int(n), n >= 1 && n < lua.LNumber(lua.MaxArrayIndex) && n == lua.LNumber(int(n))
}

// newTable returns a table with room for that many items. The least sizes avoid gopher-lua's large defaults.
func (m *Machine) newTable(items int) *lua.LTable {
	m.allocate(tableCost)
	return new(lua.LState).CreateTable(max(items, 2), 1)
}

// record returns a table with one field.
func (m *Machine) record(name string, value lua.LValue) *lua.LTable {
	table := m.newTable(0)
	m.allocate(fieldCost)
	table.RawSetString(name, value)
	return table
}

func rawGet(table *lua.LTable, key lua.LValue) lua.LValue {
	if i, ok := arrayIndex(key); ok {
		return item(table, i)
	}
	return table.RawGet(key)
}

// item returns table[i].
func item(table *lua.LTable, i int) lua.LValue {
	if i < 1 || i >= lua.MaxArrayIndex {
		return table.RawGetH(lua.LNumber(i))
	} else if v := table.RawGetInt(i); !isNil(v) {
		return v
	}
	return table.RawGetH(sparseKey(i))
}

// rawSet sets a field of a table, which the caller knows not to be read-only.
func (t thread) rawSet(table *lua.LTable, key, value lua.LValue) {
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		t.fail("table index is NaN")
	} else if key == lua.LNil {
		t.fail("table index is nil")
	}
	if i, ok := arrayIndex(key); ok {
		switch size := table.Len(); {
		case i <= size:
			setSlot(table, i, detached(value))
			return
		case i == size+1 && value != lua.LNil:
			t.m.push(table, value)
			return
		}
		key = sparseKey(i)
	}
	if table.RawGetH(key) == lua.LNil {
		if value == lua.LNil {
			return
		}
		t.m.allocate(fieldCost)
	}
	table.RawSetH(detached(key), detached(value))
}

// push adds a slot to a table's array, and then moves in the sparse keys that follow it.
func (m *Machine) push(table *lua.LTable, value lua.LValue) {
	for i := table.Len() + 1; ; {
		m.allocate(itemCost)
		setSlot(table, i, detached(value))
		i++
		if value = table.RawGetH(sparseKey(i)); value == lua.LNil {
			return
		}
		table.RawSetH(sparseKey(i), lua.LNil)
	}
}

// detached copies a number. The virtual machine allocates 32 numbers at a time, and one would keep them all in memory.
func detached(v lua.LValue) lua.LValue {
	if n, ok := v.(lua.LNumber); ok {
		return n * 1
	}
	return v
}

// length is #table: an index whose item is not nil, and whose next item is.
func length(table *lua.LTable) int {
	size := table.Len()
	if !isNil(table.RawGetInt(size)) {
		return size
	}
	return sort.Search(size, func(i int) bool { return isNil(table.RawGetInt(i + 1)) })
}

// next returns the key after key with its value, or lua.LNil.
func next(table *lua.LTable, key lua.LValue) (_, value lua.LValue) {
	if i, ok := arrayIndex(key); ok && i > table.Len() {
		key = sparseKey(i)
	}
	for key, value = table.Next(key); value == (hole{}); {
		key, value = table.Next(key)
	}
	if i, ok := key.(sparseKey); ok {
		key = lua.LNumber(i)
	}
	return key, value
}

// pairs is an iterator over a table's keys and values.
func (m *Machine) pairs(table *lua.LTable) func(yield func(key, value lua.LValue) bool) {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := next(table, lua.LNil); key != lua.LNil && yield(key, value); key, value = next(table, key) {
			m.checkTime()
		}
	}
}
