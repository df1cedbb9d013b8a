-- Each line is a script. Weir and Redis must answer it alike.
return
return nil
return {true, false, 3.99, -3.99, 'a', {}, {{1}}, 2^53}
return {1, 2, nil, 4}
return {KEYS, ARGV, ...}
return {n = 1, 'a'}
return {ok = 'fine\r\nthanks'}
return {err = 'MINE went wrong'}
return {{err = 'x'}, {ok = 5}, {err = 5, ok = 'y'}}
return {{double = 1.5}, {double = 3}, {double = 1/0}, {double = 1e-7}, {double = '1'}}
return {big_number = '123456789012345678901234567890'}
return {verbatim_string = {format = 'mkd', string = '# a'}}
return {verbatim_string = {format = 'a', string = ''}}
return {verbatim_string = {string = 'a'}}
return {{map = {a = {1}}}, {set = {a = true}}, {map = {}}}
return {print ~= nil}
return {function() end, cjson.null, coroutine.create(function() end)}
return setmetatable({}, {__index = function() return 1 end})
redis.setresp(3) return {true, false}
redis.setresp(3) return {redis.call('xrange', 'none', '-', '+'), redis.call('xread', 'streams', 'none', 0) == nil}
redis.setresp(3) redis.call('xadd', 's', 1, 'a', 'b') return redis.call('xinfo', 'stream', 's').map.length
redis.setresp(3) return redis.call('info', 'cluster')
redis.setresp(3) return redis.call('command', 'info', 'xlen')[1][3].set ~= nil
redis.setresp(3) redis.call('zadd', 'z', 1.5, 'a') return {redis.call('zscore', 'z', 'a').double * 2, redis.call('zrange', 'z', 0, -1, 'withscores')}
redis.setresp(3) redis.call('hset', 'h', 'a', 'b') return redis.call('hgetall', 'h')
redis.setresp(4)
redis.setresp()
redis.call('xadd', 's', 1, 'a', 'b') return {redis.call('xrange', 's', '-', '+'), redis.call('type', 's'), redis.call('get', 'none')}
redis.call('set', 'k', ('v'):rep(200000)) return #redis.call('get', 'k')
redis.call('xadd', 's', 1, 'a', ('v'):rep(200000)) return #redis.call('xrange', 's', '-', '+')[1][2][2]
for i = 1, 300 do redis.call('hset', 'h', i, ('v'):rep(100)) end return #redis.call('hgetall', 'h')
local r = {} for i, n in ipairs{1e15, 2^62, 2^63, 1e21, 1.5e-7, 0.0001234, 1/0, 1/3, -5, 123456.789} do r[i] = redis.call('echo', n) end return r
return {redis.call('ping'), redis.call('select', 0), redis.call('wait', 0, 0), #redis.call('time'), redis.call('publish', 'a', 'b')}
return {redis.call('xread', 'block', 0, 'streams', 's', '$'), redis.call('bzpopmin', 'z', 0)}
redis.call('xgroup', 'create', 's', 'g', 0, 'mkstream') return redis.call('xreadgroup', 'group', 'g', 'c', 'block', 0, 'streams', 's', '>')
return redis.call('nope')
return redis.call('xlen')
return redis.call('xinfo', 'nope')
return redis.call('xinfo')
return redis.call()
return redis.call('xlen', {})
return redis.call('xlen', nil)
return redis.call('xadd', 's', 'bad', 'a', 'b')
return redis.pcall('xadd', 's', 'bad', 'a', 'b')
return {redis.pcall(), redis.pcall('nope'), redis.pcall('xack', 's', 'g', 'x'), redis.pcall('xgroup', 'setid', 's', 'g', 0).err}
local r = {} for i, c in ipairs{'multi', 'exec', 'watch k', 'unwatch', 'role', 'hello', 'auth a', 'reset', 'quit', 'subscribe a', 'client id', 'config get a', 'eval a 0', 'script flush', 'latency latest'} do local a = {} for w in c:gmatch('%S+') do a[#a + 1] = w end r[i] = redis.pcall(unpack(a)) end return r
return {pcall(redis.call, 'nope')}
return {xpcall(function() redis.call('nope') end, function(e) return e.err end)}
return {redis.error_reply('x'), redis.error_reply('A b'), redis.error_reply('-A b\r\n'), redis.error_reply(''), redis.error_reply(5)}
return {redis.status_reply('x'), redis.status_reply()}
return {redis.sha1hex(''), redis.sha1hex(12), redis.sha1hex({})}
return redis.sha1hex()
return {redis.REDIS_VERSION, redis.REDIS_VERSION_NUM, redis.LOG_WARNING, redis.REPL_ALL, redis.replicate_commands(), redis.breakpoint(), _VERSION}
return {redis.log(redis.LOG_DEBUG, 'a', 1), redis.set_repl(redis.REPL_ALL)}
redis.log(9, 'x')
redis.log('x', 'x')
redis.log(1)
return redis.acl_check_cmd('xlen', 's')
return redis.acl_check_cmd('xlen')
return redis.acl_check_cmd('nope')
error('boom')
error('boom', 0)
error({})
error({err = 'MY x'})
error(redis.error_reply('MY x'))
error()
error(5)
error(true)
assert(false)
assert(nil, '100%')
return missing
return _G.missing
missing = 1
function missing() end
redis = 1
redis.call = 1
_G.x = 1
string.len = nil
getmetatable('').__index = {}
getmetatable(_G).__index = nil
setmetatable({}, {__newindex = redis}).x = 1
rawset(redis, 'a', 1)
setmetatable(_G, {})
table.insert(string, 1)
return {rawget(_G, 'io'), rawget(_G, 'require'), rawget(_G, 'dofile'), rawget(_G, 'debug'), rawget(_G, 'setfenv'), 1}
KEYS[1], ARGV.x = 'a', 'b' return {KEYS, ARGV.x}
