package script

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echoHost answers a command with its last argument, which must be RESP.
type echoHost struct{ calls int }

func (h *echoHost) Call(args [][]byte, _ bool, _ int) ([]byte, Effect) {
	switch h.calls++; string(args[0]) {
	case "panic":
		panic("the host failed")
	case "huge":
		return nil, NoChange
	}
	return args[len(args)-1], NoChange
}

func (*echoHost) Permits([][]byte) (bool, error) { return true, nil }
func (*echoHost) Log(int, string)                {}

var (
	patient = Limits{Time: time.Hour, Memory: 8 << 20}
	hasty   = Limits{Time: 50 * time.Millisecond, Memory: 1 << 30}
)

// play returns a script's reply in RESP, or its error.
func play(t testing.TB, m *Machine, host Host, limits Limits, source string) string {
	t.Helper()
	s, err := Compile([]byte(source))
	if err != nil {
		return err.Error()
	}
	var out protocol.Writer
	if result := m.Run(Job{Script: s, Host: host, Limits: limits}, &out); result.Err != nil {
		return string(out.Buf) + result.Err.Error()
	}
	return string(out.Buf)
}

func expect(t *testing.T, m *Machine, limits Limits, source, want string) {
	t.Helper()
	if got := play(t, m, new(echoHost), limits, source); !strings.Contains(got, want) {
		t.Errorf("%.200s\n got %.200q\nwant %q", source, got, want)
	}
}

func TestEndlessScriptsAreStopped(t *testing.T) {
	m := NewMachine()
	for _, source := range []string{
		"while true do end",
		"local function f() return f() end f()",
		"for i = 1, 0, 0 do end",
		"while true do pcall(function() while true do end end) end",
		"while true do xpcall(error, function() while true do end end) end",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"local co = coroutine.wrap(function() while true do pcall(coroutine.yield) end end) while true do co() end",
		"string.find(('a'):rep(50), ('a*'):rep(50) .. 'b')",
		"string.find(('('):rep(1e6), '%b()')",
		"string.find(('a'):rep(4e6), ('a'):rep(2e6) .. 'b', 1, true)",
		"string.gsub(('a'):rep(1e6), '.-b', '')",
		"table.insert({}, -1e15, 1)",
		"table.sort({3, 2, 1}, function() while true do end end)",
		"local s, t = ('a'):rep(1e6), {} for i = 1, 1000 do t[i] = s:sub(i * 7919 % 1000) end table.sort(t)",
		"local a, b = ('a'):rep(1e6), ('a'):rep(1e6) while a <= b do end",
		"while true do loadstring('return 1') end",
		"while true do redis.pcall('-ERR no\\r\\n') end",
	} {
		expect(t, m, hasty, source, "ERR the script was stopped: it ran for more than 5ms.")
	}
	expect(t, m, patient, "return 1", ":1\r\n")
}

// clockHost is a machine on which each command takes the same time.
type clockHost struct {
	echoHost
	m         *Machine
	wall, cpu time.Duration
}

func (h *clockHost) Call(args [][]byte, v3 bool, room int) ([]byte, Effect) {
	h.m.due.Store(true)
	return h.echoHost.Call(args, v3, room)
}

func TestWaitingCountsLessThanRunning(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name      string
		wall, cpu time.Duration
		calls     int
	}{
		{"idle", 2 * ms, 2 * ms, 51},
		{"other threads run too", 2 * ms, 16 * ms, 51},
		{"throttled", 20 * ms, 2 * ms, 51},
		{"slow disk", 20 * ms, 0, 51},
		{"suspended", time.Hour, 0, 5},
	} {
		m := NewMachine()
		h := &clockHost{m: m, wall: c.wall, cpu: c.cpu}
		m.now = func() time.Time { return time.Unix(0, 0).Add(time.Duration(h.calls) * h.wall) }
		m.cpuTime = func() time.Duration { return time.Duration(h.calls) * h.cpu }
		got := play(t, m, h, Limits{Time: time.Second, Memory: 8 << 20}, "while true do redis.call(':1\\r\\n') end")
		if !strings.Contains(got, "more than 100ms") || h.calls != c.calls {
			t.Errorf("%s: got %q after %d commands, want %d", c.name, got, h.calls, c.calls)
		}
	}
}

func TestIdleThreadsKeepLittleOfEarlierScripts(t *testing.T) {
	m := NewMachine()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for depth := 400; depth > 0; depth -= 10 { // each leaves a call frame that the later ones do not reach
		expect(t, m, patient, fmt.Sprintf(`local s = ('a'):rep(1e6)
			local function f(n) if n == 0 then return #s end return 0 + f(n - 1) end return f(%d)`, depth), ":1000000")
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	if kept := int64(after.HeapAlloc) - int64(before.HeapAlloc); kept > 2*maxPinned {
		t.Errorf("%d bytes are kept", kept)
	}
	runtime.KeepAlive(m)
}

func TestGreedyScriptsAreStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second")
	}
	m := NewMachine()
	const big = "local s, t = ('a'):rep(1e5), {} "
	const each = big + "for i = 1, 1e9 do t[i] = %s end"
	for _, source := range []string{
		"local s = 'x' while true do s = s .. s end",
		big + "return s" + strings.Repeat(" .. s", 150),
		"local t = {} for i = 1, 1e9 do t[i] = i end",
		"local t = {} for i = 1, 1e9 do t[i * 1000] = true end",
		"local t = {} for i = 1, 1e9 do rawset(t, -i, true) end",
		"local t = {} while true do table.insert(t, 1) end",
		"local t while true do t = {t} end",
		"local t while true do t = {next = t} end",
		"local f while true do local g = f f = function() return g end end",
		"local function f() return pcall(f) end f()",
		"local function f() coroutine.wrap(f)() end f()",
		"string.rep('ab', 2^62)",
		"pcall(string.rep, 'a', 1e9) return 1",
		big + "s:gsub('.', s)",
		big + "s:gsub('.+', ('%0'):rep(1000))",
		big + "for i = 1, 1000 do t[i] = s end table.concat(t)",
		big + "for i = 1, 1000 do t[i] = s end string.format(('%s'):rep(1000), unpack(t))",
		big + "for i = 1, 1000 do t[i] = s end redis.call(unpack(t))",
		big + "t = s for i = 1, 50 do t = {t, t} end cjson.encode(t)",
		"local t = {} for i = 1, 50 do t = {t, t} end return t",
		"cjson.encode_sparse_array(false, 0) cjson.encode({[2e9] = 1})",
		"cjson.decode('[' .. ('[],'):rep(1e5) .. '1]')",
		"redis.call('*100000\\r\\n' .. ('+\\r\\n'):rep(1e5))",
		"redis.pcall('huge') return 1",
		fmt.Sprintf(each, "s:upper()"), fmt.Sprintf(each, "s:reverse()"), fmt.Sprintf(each, "{s:byte(1, 1e4)}"),
		fmt.Sprintf(each, "select(2, pcall(function() error(s) end))"), fmt.Sprintf(each, "redis.error_reply(s)"),
		fmt.Sprintf(each, "coroutine.create(error)"), fmt.Sprintf(each, "s:gmatch('.')"),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect(t, m, patient, source, "ERR the script was stopped: it allocated more than 8 MiB.")
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > 4*uint64(patient.Memory) {
			t.Errorf("%.100s allocated %d bytes", source, taken)
		}
	}
}

func TestDepthIsBounded(t *testing.T) {
	m := NewMachine()
	for source, want := range map[string]string{
		"local t = {} t[1] = t return t":                                             "a table that contains itself",
		"local t = {} t.map = {t} return t":                                          "a table that contains itself",
		"local function f() pcall(f) end f()":                                        "more than 64 nested calls of pcall",
		"string.match('', ('a?'):rep(1e5))":                                          "pattern too complex",
		"local function f(...) f(1, ...) end f()":                                    "overflow",
		"local function f() string.gsub('a', 'a', f) end f()":                        "stack overflow",
		"return setmetatable({}, {__index = function(t, k) return t[k + 1] end})[1]": "stack overflow",
		"return " + strings.Repeat("{", 20_000) + strings.Repeat("}", 20_000):        "too many syntax levels",
		"return 1" + strings.Repeat("+x", 20_000):                                    "too many syntax levels",
		strings.Repeat("do ", 20_000) + strings.Repeat("end ", 20_000):               "too many syntax levels",
		"return " + strings.Repeat("(", 500_000):                                     "the script is too long",
		strings.Repeat("f(function() end) ", 1001):                                   "the script is too long",
		strings.Repeat(" ", 1<<20+1):                                                 "larger than its limit of 1 MiB",
		"return 1 +":                                                                 "user_script:1: syntax error near '<eof>'",
		"\nbreak":                                                                    "user_script:2: no loop to break",
		"::a:: goto a":                                                               "no goto",
	} {
		expect(t, m, Limits{Time: time.Hour, Memory: 128 << 20}, source, want)
	}
}

func TestStopCannotBeCaught(t *testing.T) {
	for _, catch := range []string{"pcall(f)", "xpcall(f, go)", "coroutine.resume(coroutine.create(f))", "pcall(coroutine.wrap(f))"} {
		host := new(echoHost)
		source := "local function f() string.rep('a', 1e9) end local function go() redis.call(':1\\r\\n') end " + catch + " go()"
		if got := play(t, NewMachine(), host, patient, source); !strings.Contains(got, "stopped") || host.calls > 0 {
			t.Errorf("%s: got %q after %d commands", catch, got, host.calls)
		}
	}
}

func TestPanicOfTheHostIsNotCaught(t *testing.T) {
	defer func() {
		if reason := fmt.Sprint(recover()); !strings.Contains(reason, "the host failed") || !strings.Contains(reason, "echoHost") {
			t.Errorf("got %s", reason)
		}
	}()
	play(t, NewMachine(), new(echoHost), patient, "pcall(coroutine.wrap(function() pcall(redis.pcall, 'panic') end))")
}

func TestScriptLeavesNothingBehind(t *testing.T) {
	const look = `
		local seen, found = {}, {}
		local function visit(v)
			if type(v) ~= 'table' or seen[v] or v == KEYS or v == ARGV then return end
			seen[v] = true
			assert(not pcall(rawset, v, 'left', 1) and not pcall(setmetatable, v, {}) and not pcall(function() v.left = 1 end))
			visit(getmetatable(v))
			for k, inner in pairs(v) do found[#found + 1] = k visit(inner) end
		end
		visit(_G) visit(getmetatable(''))
		return {found, KEYS.left, getmetatable(ARGV), cjson.encode(1/3), false}`
	m := NewMachine()
	want := play(t, m, nil, patient, look)
	if !strings.Contains(want, "sha1hex") {
		t.Fatal(want)
	}
	expect(t, m, patient, "KEYS.left = 1 setmetatable(ARGV, {}) cjson.encode_number_precision(2) redis.setresp(3) coroutine.wrap(coroutine.yield)() return 1", ":1")
	expect(t, m, patient, look, want)
	seeded := play(t, m, nil, patient, "math.randomseed(1) return math.random(2^50)")
	if play(t, m, nil, patient, "math.randomseed(1)"); play(t, m, nil, patient, "return math.random(2^50)") == seeded {
		t.Error("the seed outlasted its script")
	}
}

func TestCacheDropsEvaluatedScriptsFirst(t *testing.T) {
	var c Cache
	add := func(name string, size int, loaded bool) Digest {
		s := &Script{Digest: Sum([]byte(name)), Size: size}
		c.Add(s, loaded)
		return s.Digest
	}
	loaded, used, unused := add("loaded", 1, true), add("used", 1, false), add("unused", 1, false)
	for i := range 2 * maxEvaluated {
		add(fmt.Sprint(i), 1, false)
		c.Get(used)
	}
	if n, _ := c.Size(); n != maxEvaluated+1 || c.Get(loaded) == nil || c.Get(used) == nil || c.Get(unused) != nil {
		t.Errorf("the wrong scripts are among the %d", n)
	}
	for i := range 100 {
		add(fmt.Sprint("large", i), 1<<20, true)
	}
	if n, bytes := c.Size(); n != 32 || bytes != maxCached {
		t.Errorf("%d scripts have %d bytes", n, bytes)
	}
}

// BenchmarkLockRelease runs a script like the one with which clients release a lock.
func BenchmarkLockRelease(b *testing.B) {
	s, err := Compile([]byte(`local token = redis.call('get', KEYS[1])
		if not token or token ~= ARGV[1] then return 0 end
		redis.call('del', KEYS[1])
		return 1`))
	if err != nil {
		b.Fatal(err)
	}
	m, out := NewMachine(), new(protocol.Writer)
	job := Job{Script: s, Keys: [][]byte{[]byte("$1\r\nt\r\n")}, Args: [][]byte{[]byte("t")}, Host: new(echoHost), Limits: patient}
	for b.ReportAllocs(); b.Loop(); out.Buf = out.Buf[:0] {
		if m.Run(job, out); string(out.Buf) != ":1\r\n" {
			b.Fatalf("got %q", out.Buf)
		}
	}
}
