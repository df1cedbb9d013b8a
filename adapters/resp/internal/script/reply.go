package script

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

// countedField marks the error table of a command, as in Redis. INFO has already counted that error.
const countedField = "ignore_error_stats_update"

// readReply converts the reply at the start of *rest, and moves past it. The Host's replies are well formed.
func (t thread) readReply(rest *string) lua.LValue {
	m := t.m
	line, after, _ := strings.Cut(*rest, "\r\n")
	kind, line := line[0], line[1:]
	*rest = after
	switch kind {
	case '+':
		return m.record("ok", lua.LString(line))
	case '-':
		table := m.errorTable(line)
		t.rawSet(table, lua.LString(countedField), lua.LTrue)
		return table
	case '_':
		return lua.LNil
	case ',':
		n, _ := parseNumber(line)
		return m.record("double", lua.LNumber(n))
	}
	n, _ := strconv.ParseInt(line, 10, 64)
	switch {
	case kind == ':':
		return lua.LNumber(n)
	case n < 0:
		return lua.LFalse
	case kind == '$':
		*rest = after[n+2:]
		return lua.LString(after[:n])
	case kind == '=':
		*rest = after[n+2:]
		verbatim := m.record("string", lua.LString(after[4:n]))
		t.rawSet(verbatim, lua.LString("format"), lua.LString(after[:3]))
		return m.record("verbatim_string", verbatim)
	case kind == '*':
		list := m.newTable(min(int(n), m.room()/itemCost))
		for range n {
			m.push(list, t.readReply(rest))
		}
		return list
	}
	table, name := m.newTable(0), "set"
	for range n {
		key, value := t.readReply(rest), lua.LValue(lua.LTrue)
		if kind == '%' {
			value = t.readReply(rest)
		}
		t.rawSet(table, key, value)
	}
	if kind == '%' {
		name = "map"
	}
	return m.record(name, table)
}

const (
	// maxReplyDepth bounds the nesting of a script's result. A table that contains itself reaches it.
	maxReplyDepth = 1000
	// replyCost is what each value of a reply counts as, beyond twice its bytes.
	replyCost = 32
)

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// writeReply converts a script's result.
func (m *Machine) writeReply(out *protocol.Writer, value lua.LValue, depth int) {
	m.allocate(replyCost)
	switch v := value.(type) {
	case lua.LString:
		out.String(m.replyText(v))
	case lua.LNumber:
		out.Int(toInteger(float64(v)))
	case lua.LBool:
		switch {
		case m.v3 && out.V3:
			out.Buf = append(out.Buf, '#', v.String()[0], '\r', '\n')
		case m.v3 || bool(v):
			out.Bool(bool(v))
		default:
			out.Null()
		}
	case *lua.LTable:
		if depth == maxReplyDepth {
			m.stop("its result has tables more than %d deep, or a table that contains itself", maxReplyDepth)
		} else if !m.writeScalar(out, v) {
			m.writeCollection(out, v, depth+1)
		}
	default:
		out.Null()
	}
}

// replyText counts a string that is about to be copied to the reply.
func (m *Machine) replyText(s lua.LString) string {
	m.allocate(2 * len(s))
	return string(s)
}

// writeScalar writes a table such as {ok = "OK"}, or reports that it is not of that sort.
func (m *Machine) writeScalar(out *protocol.Writer, table *lua.LTable) bool {
	if s, ok := table.RawGetString("err").(lua.LString); ok {
		out.Error(m.replyText(s))
	} else if s, ok := table.RawGetString("ok").(lua.LString); ok {
		out.Status(lineBreaks.Replace(m.replyText(s)))
	} else if n, ok := table.RawGetString("double").(lua.LNumber); ok {
		out.Double(float64(n))
	} else if s, ok := table.RawGetString("big_number").(lua.LString); !ok {
		return m.writeVerbatim(out, table)
	} else if digits := lineBreaks.Replace(m.replyText(s)); out.V3 {
		out.Buf = append(append(append(out.Buf, '('), digits...), '\r', '\n')
	} else {
		out.String(digits)
	}
	return true
}

func (m *Machine) writeVerbatim(out *protocol.Writer, table *lua.LTable) bool {
	verbatim, ok := table.RawGetString("verbatim_string").(*lua.LTable)
	if !ok {
		return false
	}
	format, hasFormat := verbatim.RawGetString("format").(lua.LString)
	s, hasString := verbatim.RawGetString("string").(lua.LString)
	if !hasFormat || !hasString {
		return false
	}
	if out.Text(m.replyText(s)); out.V3 {
		label := out.Buf[len(out.Buf)-len("txt:\r\n")-len(s):][:3]
		copy(label, "   ")
		copy(label, format)
	}
	return true
}

func (m *Machine) writeCollection(out *protocol.Writer, table *lua.LTable, depth int) {
	members, isMap := table.RawGetString("map").(*lua.LTable)
	if !isMap {
		members, _ = table.RawGetString("set").(*lua.LTable)
	}
	count := 0
	if members == nil {
		for item(table, count+1) != lua.LNil {
			count++
		}
		out.Array(count)
		for i := range count {
			m.writeReply(out, item(table, i+1), depth)
		}
		return
	}
	for range m.pairs(members) {
		count++
	}
	if isMap {
		out.Map(count)
	} else {
		out.Set(count)
	}
	for key, value := range m.pairs(members) {
		if m.writeReply(out, key, depth); isMap {
			m.writeReply(out, value, depth)
		}
	}
}
