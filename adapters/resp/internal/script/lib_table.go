package script

import (
	"sort"

	lua "github.com/yuin/gopher-lua"
)

func tableFunctions() functions {
	return functions{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort, "maxn": tableMaxN,

		"getn": func(t thread) int { return t.number(length(t.tableArg(1))) },
	}
}

func tableConcat(t thread) int {
	table, separator, joined := t.tableArg(1), t.optionalString(2, ""), builder{m: t.m}
	for i, last := t.optionalInt(3, 1), t.optionalInt(4, length(table)); i <= last; i++ {
		part, ok := toString(item(table, i))
		if !ok {
			t.fail("invalid value (%s) at index %d in table for 'concat'", item(table, i).Type(), i)
		}
		if joined.add(part); i < last {
			joined.add(separator)
		}
	}
	return t.string(joined.String())
}

func (t thread) setItem(table *lua.LTable, i int, value lua.LValue) {
	t.m.checkTime()
	if i >= 1 && i <= table.Len() {
		setSlot(table, i, value)
	} else {
		t.rawSet(table, lua.LNumber(i), value)
	}
}

func tableInsert(t thread) int {
	table := t.writableArg(1)
	end := length(table) + 1
	position := end
	if t.GetTop() == 3 {
		position = t.intArg(2)
	} else if t.GetTop() != 2 {
		t.fail("wrong number of arguments to 'insert'")
	}
	for i := end; i > position; i-- {
		t.setItem(table, i, item(table, i-1))
	}
	t.setItem(table, position, detached(t.Get(-1)))
	return 0
}

func tableRemove(t thread) int {
	table := t.writableArg(1)
	last := length(table)
	position := t.optionalInt(2, last)
	if position < 1 || position > last {
		return 0
	}
	removed := item(table, position)
	for i := position; i < last; i++ {
		t.setItem(table, i, item(table, i+1))
	}
	t.setItem(table, last, lua.LNil)
	return t.result(removed)
}

// tableSort sorts a copy, because the script's function may change the table.
func tableSort(t thread) int {
	table, less := t.writableArg(1), t.LessThan
	if t.Get(2) != lua.LNil {
		fn := t.functionArg(2)
		less = func(a, b lua.LValue) bool { return lua.LVAsBool(t.apply(fn, a, b)) }
	}
	t.m.allocate(16 * length(table))
	items := make([]lua.LValue, length(table))
	for i := range items {
		items[i] = item(table, i+1)
	}
	sort.Slice(items, func(i, j int) bool {
		t.m.checkTime()
		return less(items[i], items[j])
	})
	for i, value := range items {
		t.setItem(table, i+1, value)
	}
	return 0
}

func tableMaxN(t thread) int {
	var greatest lua.LNumber
	for key := range t.m.pairs(t.tableArg(1)) {
		if n, ok := key.(lua.LNumber); ok {
			greatest = max(greatest, n)
		}
	}
	return t.result(greatest)
}
