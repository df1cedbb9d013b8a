-- Each line is a script. Weir and Redis must answer it alike.
local s = 'hello' return {s:sub(2), s:sub(-3, -2), s:sub(0), s:sub(4, 2), s:sub(-100, 100), s:len(), s:reverse(), s:rep(2), s:rep(-1), s:byte(), s:byte(-2, -1)}
return {('\200aZ'):upper(), ('\200aZ'):lower(), string.char(0, 65, 255), string.len(123), (''):rep(1e5), ('a'):byte(5)}
return string.char(256)
return string.rep()
return string.rep('a', {})
return string.format('%d %5d %-5d| %05d %+d %.3d %i %u', 3.7, 42, 42, -42, 1, 5, '12', 7)
return string.format('%x %X %#x %o %x %c%c %%', 255, 255, 255, 8, -1, 72, 200)
return string.format('%f %.2f %10.3f %.0f %e %g %g %g %.17g %G %f', 1.5, 2.675, -1, 2.5, 12345.678, 1e20, 100000, 1/3, 0.1, 1e-10, 1/0)
return string.format('%s %5s %-5s| %.2s %s %5s %q', 'a', 'b', 'c', 'xyz', 1.5, '\195\169', 'a\n\0\r"\\')
return string.format('%d')
return string.format('%d', 'x')
return string.format('%y', 1)
return {{('a.b'):find('.', 1, true)}, {('abc'):find('c', -1)}, {('abc'):find('', 10)}, {('abc'):find('x')}, {('abc'):find('(b)()')}, {('a+b'):find('+', 1, true)}}
local part = ('ab'):rep(40) return (('ab'):rep(50) .. 'c'):find(part .. 'c', 1, true)
return {{('1700-5'):match('^(%d+)%-(%d+)$')}, {('  a b  '):match('^%s*(.-)%s*$')}, {('abc'):match('^b')}, {('abc'):match('^b', 2)}, {('a$b'):match('a$b')}}
return {('f(a(b)c)d'):match('%b()'), ('THE (quick) fox'):match('%f[%l]%a+'), ('xabab'):match('(ab)%1'), ('a]-^'):match('[]^-]+'), ('abc'):match('[^a]?c'), ('a\0b'):match('%z(.)')}
local all = '' for i = 0, 255 do all = all .. string.char(i) end local r = {} for c in ('acdlpsuwxzACDLPSUWXZ.q'):gmatch('.') do r[#r + 1] = all:gsub('%' .. c, '') end return r
local r = {} for k, v in ('a=1, b=2'):gmatch('(%w+)=(%w+)') do r[#r + 1] = k .. v end for w in ('ab,,c'):gmatch('[^,]*') do r[#r + 1] = w end return r
return {{('abc'):gsub('', '-')}, {('abc'):gsub('%w', '%0%%%1', 2)}, {('a b'):gsub('(%w) (%w)', '%2 %1')}, {('aaa'):gsub('^a', 1)}, {('abc'):gsub('b*', 'x')}, {('abc'):gsub('()', '%1')}}
return {{('$a $b'):gsub('%$(%w)', {a = 1, b = false})}, {('abc'):gsub('.', function(c) if c ~= 'b' then return c:upper() end end)}}
return string.gsub('a', 'a', '%2')
return string.gsub('a', 'a', function() return {} end)
return string.gsub('a', 'a')
return string.match('a', '[a')
return string.match('a', 'a%')
return string.match('a', '(a')
return string.match('a', 'a)')
return string.match('a', '%1')
return string.match('a', '%f')
return string.match('a', '%b')
return string.match('a', ('()'):rep(33))
return {cjson.encode({1, 'a', true, cjson.null, {}, {a = {1.5}}}), cjson.encode('/\127\1\n"\\\200'), cjson.encode(nil), cjson.encode({[1] = 1, [3] = 3}), cjson.encode({[0] = 1})}
return {cjson.encode(1e15), cjson.encode(123456789012345), cjson.encode(1700000000000), cjson.encode(0.1), cjson.encode({[1.5] = 1})}
return cjson.encode({[1] = 1, [20] = 2})
return cjson.encode({[true] = 1})
return cjson.encode(function() end)
return cjson.encode(1/0)
return cjson.encode()
local t = {} t[1] = t return cjson.encode(t)
cjson.encode_sparse_array(true) local r = cjson.encode({[20] = 2}) return {r, cjson.encode_sparse_array(false)}
cjson.encode_number_precision(3) local r = cjson.encode(math.pi) cjson.encode_number_precision(14) return r
cjson.decode_array_with_array_mt(true) local r = cjson.encode(cjson.decode('[[],{}]')) cjson.decode_array_with_array_mt(false) return r
local v = cjson.decode(' {"a": [1, -2.5e1, true, null, {"b": ""}],\n"c": "\\u00e9\\ud83d\\ude00\\n\\/\200x"} ') return {v.a[2], v.a[3], v.a[4] == cjson.null, v.a[5].b, v.c, #v.a, tostring(cjson.null)}
return {cjson.encode(cjson.decode('[0x10,+1,01,1.,1e2\n]')), tostring(cjson.decode('-inf')), cjson.decode(12), cjson.decode('"\\u0000"')}
local r = {} for i, s in ipairs{'', '{"a":1,}', '{"a" 1}', '{"a":1 2}', '{1:2}', '[1 2]', '[1,]', '[1] x', '"a\\q"', '"a\\ud800"', '"a\\u12"', '"a', '-x', 'tru', '.5', '1x', '[', '{', '}', '1_0'} do r[i] = select(2, pcall(cjson.decode, s)) end return r
return cjson.decode(('['):rep(1001))
