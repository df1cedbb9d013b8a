-- Each line is a script. Weir and Redis must answer it alike.
local a, b, c = 1, 2, 3 a, b, c = b, c, a return {a, b, c}
local t, i = {1, 2}, 1 i, t[i] = i + 1, 20 t[1], t[2] = t[2], t[1] return {i, t}
local a, b, c = 1, 2, 3 a, b, c = (function() return 7, 8 end)() return {a, b, c == nil}
local a, t = 1, {} a = 2, 3 t.x = 4, 5 t.y = unpack{6, 7} return {a, t.x, t.y}
local function f(a, b) local c = 5 b = math.max(b, c, a) return {a, b, c} end return f(1, 2)
local a, b = 1, false a = b and a or a + 1 b = b or a return {a, b}
local n = 0 local function add() n = n + 1 end pcall(error) add() pcall(function() add() error() end) add() return n
local keep pcall(function() local v = 'kept' keep = function() return v end error() end) local a, b, c = 1, 2, 3 return keep()
local type = function(v) return type(v) end return type(1)
local function fact(n) return n < 2 and 1 or n * fact(n - 1) end return fact(15)
local function loop(n) if n > 0 then return loop(n - 1) end error('end') end loop(5000)
local o = {n = 1, inner = {}} function o:add(k) self.n = self.n + k return self end function o.inner.f(...) return select('#', ...) end return {o:add(2):add(3).n, o.inner.f(nil, nil)}
local fs = {} for i = 1, 3 do fs[i] = function() i = i + 1 return i end end return {fs[1](), fs[1](), fs[3]()}
local fs, i = {}, 0 while true do i = i + 1 if i > 0 then local v = i fs[i] = function() return v end if i == 2 then break end end end local a, b, c = 7, 8, 9 return {fs[1](), fs[2]()}
local n = 0 repeat local done = n > 2 n = n + 1 until done return n
local n = 0 for i = '1', '10', '3' do n = n + i end for i = 3, 1, -1 do n = n + i end return n
local r = {} do local a, b, c, d = 1, 2, 3, 4 end for k, v in next, {5, 6} do r[k] = v end return r
local n = 0 for v in function(s, c) n = n + 1 if s == nil and n < 3 then return n end end do end return n
return {'010' + 0, 010, 0010, '0x10' * 1, ' 5 ' - 1, -'2', '7' % '4', '2' ^ 3, '1e2' / 4, -7 % 3, 7 % -3, -4 % 2 .. ''}
return {tostring(1e15), tostring(1e14), tostring(2^53), tostring(0.1 + 0.2), tostring(1/3), 1e100 .. '', 1700000000000 .. '', tostring(math.huge), 1.5 .. 2}
local r = {} for i, s in ipairs{'1e3', '0x1F', ' 1 ', '', '1_0', '.5', '5.', '1 2', '-', '0b1', '12345678901234567890', 'inf', '0x.8'} do r[i] = tostring(tonumber(s)) end return r
return {tonumber('ff', 16), tonumber('101', 2), tonumber('z', 36), tonumber('2', 2) == nil, tonumber({}) == nil, tonumber(nil) == nil}
local function f() return 1, 2, 3 end return {{f(), f()}, {(f())}, {f(), a = f()}, {[1] = 'a', 'b'}, {'b', [2] = 'c', [3] = 'd'}, #{1, nil, 3}, #{1, 2, nil}}
return #loadstring('return {' .. ('1,'):rep(50) .. 'unpack{1, 2}}')()
local t = loadstring('return {' .. ('1,'):rep(100) .. 'a = 2, b = 3}')() return {#t, t[51], t.a, t.b}
local t = {} t[50000000], t[2^40], t[-1], t[0], t[1.5] = 1, 2, 3, 4, 5 local sum = 0 for k, v in pairs(t) do sum = sum + k * v end return {#t, t[50000000], rawget(t, 2^40), sum, table.maxn(t)}
local t = {} for i = 200, 1, -1 do t[i] = i end return {#t, table.concat(t, '', 195), select('#', unpack(t))}
local t, n = {1, 2, 3, a = 1, [10] = 1, [20] = 1}, 0 for k in pairs(t) do t[k], n = nil, n + 1 end return {n, next(t) == nil, #t}
local t = {} for i = 1, 100 do t[#t + 1] = i end for i = 1, 60 do t[#t] = nil end table.insert(t, 'x') return {#t, t[41]}
local t = {'a', 'b', 'c'} table.insert(t, 1, 'z') table.insert(t, 3, 'y') return {table.remove(t), table.remove(t, 1), t, table.getn(t), select('#', table.remove({}))}
local t = {5, 2, 8, 1, 9, 3} table.sort(t) local u = {'b', 'C', 'a'} table.sort(u, function(a, b) return a:lower() > b:lower() end) return {t, u}
return {table.concat({}), table.concat({1, 'a', 2.5}, ', '), table.concat({1, 2, 3}, '-', 2, 3)}
return table.concat({1, {}})
return {{unpack({1, 2, 3}, 2)}, {unpack({[-1] = 'a', [0] = 'b'}, -1, 0)}, select(-1, 1, 2), select(2, 'a', 'b', 'c')}
return unpack({}, 1, 1e8)
local t = {} t[nil] = 1
local t = {} t[0/0] = 1
return #5
return {} .. 'a'
local log = {} local t = setmetatable({}, {__index = function(_, k) return k .. '!' end, __newindex = function(t, k, v) log[#log + 1] = k rawset(t, k, v) end}) t[1] = 1 t[1] = 2 t.a = 3 return {t[1], t[2], t.b, log}
local base = {[7] = 'seven'} return setmetatable({}, {__index = setmetatable({}, {__index = base})})[7]
local t = {} setmetatable(t, {__index = t}) return t[1]
local mt = {__concat = function(a, b) return type(a) .. type(b) end, __add = function() return 9 end, __len = function() return 9 end, __call = function(_, a) return a end, __tostring = function() return 'T' end} local t = setmetatable({}, mt) return {'a' .. 'b' .. t, t .. 1 .. 2, '1' + t, #t, t(4), tostring(t), select(2, pcall(t, 5))}
local mt = {__eq = function() return true end, __lt = function() return true end} local a, b = setmetatable({}, mt), setmetatable({}, mt) return {a == b, a < b, rawequal(a, b)}
local t = setmetatable({}, {__metatable = 'no'}) return {getmetatable(t), pcall(setmetatable, t, {})}
local function check() error('caller', 2) end return {pcall(function() check() end)}
return {{pcall(error, {1})}, {pcall(pcall, error, 'x')}, {xpcall(function() return 1, 2 end, error)}, {xpcall(error, function() return 'handled' end)}}
local function f() return 1 + f() end return f()
return {loadstring('return 1 + ...')(2), loadstring('(') == nil, (pcall(loadstring('x = 1')))}
local co = coroutine.create(function(a) local b = coroutine.yield(a + 1) error({b}) end) return {{coroutine.resume(co, 1)}, coroutine.status(co), {coroutine.resume(co, 5)}, coroutine.status(co), {coroutine.resume(co)}}
local r = {} for v in coroutine.wrap(function() for i = 1, 3 do coroutine.yield(redis.call('echo', i)) end end) do r[#r + 1] = v end return r
local outer outer = coroutine.create(function() return coroutine.wrap(function() return coroutine.status(outer), coroutine.resume(outer) end)() end) return {coroutine.running() == nil, type(outer), coroutine.resume(outer)}
coroutine.wrap(function() error('inner') end)()
coroutine.wrap(coroutine.running and function() coroutine.yield() end)() return 1
return coroutine.yield()
return {math.floor(-1.5), math.ceil('1.2'), math.max(1, '5', 3), math.min(4, 2), math.fmod(-7, 3), math.log10(1000), math.log10(1e15), math.pow(2, 10), math.sqrt(81), math.ldexp(1, 4), math.deg(math.pi), math.modf(3.5)}
math.randomseed(7) local a = math.random(1e6) math.randomseed(7) return {a == math.random(1e6), math.random(3, 3), math.random() < 1}
return math.random(0)
return {bit.band(0xff, 0x3c, 0x0f), bit.bor(1, 2^31), bit.bxor(5, 3), bit.bnot(0), bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-256, 4), bit.rol(2^31, 1), bit.ror(1, 1), bit.bswap(1), bit.tobit(2^32 + 5), bit.tohex(255), bit.tohex(-1, -4)}
local t, n = {1, 2, 3, a = 1, b = 2}, 0 for k in pairs(t) do t[k] = nil n = n + 1 end return {n, #t, next(t) == nil, t[3] == nil, rawget(t, 3) == nil}
local t = {1, 2, 3} t[3] = nil t[4] = 4 t[4] = nil local n = 0 for _ in pairs(t) do n = n + 1 end return {n, #t, cjson.encode(t), type(t[3]), type(t[4]), table.maxn(t), t}
local t = {1, 2} table.remove(t) table.remove(t) table.insert(t, 'a') t[2] = 'b' t[3] = 'c' return {#t, table.concat(t), select('#', unpack(t))}
local t = setmetatable({1, nil}, {__index = function(_, k) return k * 10 end}) return {t[1], t[2], #{nil}, #{nil, nil}, #{1, nil}, #{nil, 2}, next({a = nil, nil}) == nil, (pcall(function() return {[nil] = nil} end))}
