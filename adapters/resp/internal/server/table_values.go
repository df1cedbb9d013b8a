package server

import "github.com/weirmq/weir/core"

// valueCommands continues commandTable. A command that writes a value and tells any of it needs mayUpdate.
func valueCommands() []commandGroup {
	const (
		expiry  = "EX seconds# | PX milliseconds# | EXAT unix-time-seconds# | PXAT unix-time-milliseconds#"
		compare = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
		scan    = "key cursor# [MATCH pattern] [COUNT count#]"
		limit   = " [LIMIT <offset# count#>]"
		pop     = "numkeys# key... <MIN | MAX> [COUNT count#]"
		store   = write | stores
	)
	return []commandGroup{{"string", []spec{
		{"set", -3, store, mayWrite, firstArg, set, "key value [NX | XX | " + compare + "] [GET] [" + expiry + " | KEEPTTL]", "Stores a string, in place of whatever has its name."},
		{"setnx", 3, store, mayWrite, firstArg, msetnx, "key value", "Stores a string if the name is free."},
		{"setex", 4, store, mayWrite, firstArg, setex("EX"), "key seconds# value", "Stores a string for some seconds."},
		{"psetex", 4, store, mayWrite, firstArg, setex("PX"), "key milliseconds# value", "Stores a string for some milliseconds."},
		{"mset", -3, store, mayWrite, pairedKeys, mset, "<key value>...", "Stores several strings."},
		{"msetnx", -3, store, mayWrite, pairedKeys, msetnx, "<key value>...", "Stores several strings if all their names are free."},
		{"msetex", -4, store, mayWrite, countedPairs, msetex, "numkeys# <key value>... [NX | XX] [" + expiry + " | KEEPTTL]", "Stores several strings with one expiry."},
		{"get", 2, readOnly, mayRead, firstArg, get, "key", "Reads a string."},
		{"mget", -2, readOnly, mayRead, allArgs, mget, "key...", "Reads several strings."},
		{"getset", 3, store, mayUpdate, firstArg, getset, "key value", "Reads a string and replaces it."},
		{"getdel", 2, write, mayUpdate, firstArg, getdel, "key", "Reads a string and removes it."},
		{"getex", -2, write, mayUpdate, firstArg, getex, "key [" + expiry + " | PERSIST]", "Reads a string and changes its expiry."},
		{"delex", -2, write, mayWrite, firstArg, delex, "key [" + compare + "]", "Removes a string if it meets a condition."},
		{"digest", 2, readOnly, mayRead, firstArg, digest, "key", "Tells a string's XXH3 hash."},
		{"strlen", 2, readOnly, mayRead, firstArg, strlen, "key", "Counts a string's bytes."},
		{"getrange", 4, readOnly, mayRead, firstArg, getrange, "key start# end#", "Reads part of a string."},
		{"substr", 4, readOnly, mayRead, firstArg, getrange, "key start# end#", "Reads part of a string."},
		{"setrange", 4, store, mayWrite, firstArg, setrange, "key offset# value", "Overwrites part of a string."},
		{"append", 3, store, mayWrite, firstArg, appendString, "key value", "Adds to the end of a string."},
		{"incr", 2, store, mayUpdate, firstArg, incr, "key", "Adds 1 to a counter."},
		{"decr", 2, store, mayUpdate, firstArg, decr, "key", "Subtracts 1 from a counter."},
		{"incrby", 3, store, mayUpdate, firstArg, incrby, "key increment#", "Adds to a counter."},
		{"decrby", 3, store, mayUpdate, firstArg, decrby, "key decrement#", "Subtracts from a counter."},
		{"incrbyfloat", 3, store, mayUpdate, firstArg, incrbyfloat, "key increment", "Adds a float to a counter."},
		{"increx", -2, store, mayUpdate, firstArg, increx, "key [BYINT increment# | BYFLOAT increment] [SATURATE] [LBOUND least] [UBOUND most] [" + expiry + " | PERSIST] [ENX]", "Adds to a counter within bounds, and sets its expiry."},
	}}, {"hash", []spec{
		{"hset", -4, store, mayWrite, firstArg, hset, "key <field value>...", "Sets fields of a hash."},
		{"hmset", -4, store, mayWrite, firstArg, hmset, "key <field value>...", "Sets fields of a hash."},
		{"hsetnx", 4, store, mayWrite, firstArg, hsetnx, "key field value", "Sets a field if the hash lacks it."},
		{"hincrby", 4, store, mayUpdate, firstArg, hincrby, "key field increment#", "Adds to a field."},
		{"hincrbyfloat", 4, store, mayUpdate, firstArg, hincrbyfloat, "key field increment", "Adds a float to a field."},
		{"hdel", -3, write, mayWrite, firstArg, removeElements(core.HashKey), "key field...", "Removes fields."},
		{"hgetdel", -5, write, mayUpdate, firstArg, hgetdel, "key <FIELDS <numfields# field...>>", "Reads fields and removes them."},
		{"hget", 3, readOnly, mayRead, firstArg, hget, "key field", "Reads a field."},
		{"hmget", -3, readOnly, mayRead, firstArg, hmget, "key field...", "Reads several fields."},
		{"hgetall", 2, readOnly, mayRead, firstArg, hgetall, "key", "Reads a whole hash."},
		{"hkeys", 2, readOnly, mayRead, firstArg, listFields(showName), "key", "Lists the names of a hash's fields."},
		{"hvals", 2, readOnly, mayRead, firstArg, listFields(showValue), "key", "Lists the values of a hash's fields."},
		{"hlen", 2, readOnly, mayRead, firstArg, countElements(core.HashKey), "key", "Counts a hash's fields."},
		{"hexists", 3, readOnly, mayRead, firstArg, hexists, "key field", "Tells whether a hash has a field."},
		{"hstrlen", 3, readOnly, mayRead, firstArg, hstrlen, "key field", "Counts the bytes of a field's value."},
		{"hrandfield", -2, readOnly, mayRead, firstArg, randomElements(core.HashKey, "WITHVALUES"), "key [count# [WITHVALUES]]", "Picks fields at random."},
		{"hscan", -3, readOnly, mayRead, firstArg, scanElements(core.HashKey), scan + " [NOVALUES]", "Lists a hash's fields a few at a time."},
	}}, {"sorted-set", []spec{
		{"zadd", -4, store, mayWrite, firstArg, zadd, "key [NX | XX] [GT | LT] [CH] [INCR] <score member>...", "Adds members to a sorted set, or changes their scores."},
		{"zincrby", 4, store, mayUpdate, firstArg, zincrby, "key increment member", "Adds to a member's score."},
		{"zrem", -3, write, mayWrite, firstArg, removeElements(core.SortedSetKey), "key member...", "Removes members."},
		{"zremrangebyrank", 4, write, mayWrite, firstArg, zremrange(byRank), "key start# stop#", "Removes the members between two ranks."},
		{"zremrangebyscore", 4, write, mayWrite, firstArg, zremrange(byScore), "key min max", "Removes the members between two scores."},
		{"zremrangebylex", 4, write, mayWrite, firstArg, zremrange(byLex), "key min max", "Removes the members between two names."},
		{"zpopmin", -2, write, mayUpdate, firstArg, zpop(false), "key [count#]", "Takes the members with the lowest scores."},
		{"zpopmax", -2, write, mayUpdate, firstArg, zpop(true), "key [count#]", "Takes the members with the highest scores."},
		{"zmpop", -4, write, mayUpdate, countedFromFirst, zmpop, pop, "Takes members from the first set that has any."},
		{"bzpopmin", -3, write | blocking, mayUpdate, allButLastArg, bzpop(false), "key... timeout", "Takes the member with the lowest score, and can wait for one."},
		{"bzpopmax", -3, write | blocking, mayUpdate, allButLastArg, bzpop(true), "key... timeout", "Takes the member with the highest score, and can wait for one."},
		{"bzmpop", -5, write | blocking, mayUpdate, countedFromSecond, bzmpop, "timeout " + pop, "Takes members from the first set that has any, and can wait for them."},
		{"zcard", 2, readOnly, mayRead, firstArg, countElements(core.SortedSetKey), "key", "Counts a sorted set's members."},
		{"zcount", 4, readOnly, mayRead, firstArg, zcount(byScore), "key min max", "Counts the members between two scores."},
		{"zlexcount", 4, readOnly, mayRead, firstArg, zcount(byLex), "key min max", "Counts the members between two names."},
		{"zscore", 3, readOnly, mayRead, firstArg, zscore, "key member", "Tells a member's score."},
		{"zmscore", -3, readOnly, mayRead, firstArg, zmscore, "key member...", "Tells several members' scores."},
		{"zrank", -3, readOnly, mayRead, firstArg, zrank(false), "key member [WITHSCORE]", "Counts the members below one."},
		{"zrevrank", -3, readOnly, mayRead, firstArg, zrank(true), "key member [WITHSCORE]", "Counts the members above one."},
		{"zrange", -4, readOnly, mayRead, firstArg, zrange(byOption, false), "key start stop [BYSCORE | BYLEX] [REV]" + limit + " [WITHSCORES]", "Reads the members between two ranks, scores or names."},
		{"zrevrange", -4, readOnly, mayRead, firstArg, zrange(byRank, true), "key start# stop# [WITHSCORES]", "Reads members by rank, highest first."},
		{"zrangebyscore", -4, readOnly, mayRead, firstArg, zrange(byScore, false), "key min max [WITHSCORES]" + limit, "Reads the members between two scores."},
		{"zrevrangebyscore", -4, readOnly, mayRead, firstArg, zrange(byScore, true), "key max min [WITHSCORES]" + limit, "Reads the members between two scores, highest first."},
		{"zrangebylex", -4, readOnly, mayRead, firstArg, zrange(byLex, false), "key min max" + limit, "Reads the members between two names."},
		{"zrevrangebylex", -4, readOnly, mayRead, firstArg, zrange(byLex, true), "key max min" + limit, "Reads the members between two names, highest first."},
		{"zrandmember", -2, readOnly, mayRead, firstArg, randomElements(core.SortedSetKey, "WITHSCORES"), "key [count# [WITHSCORES]]", "Picks members at random."},
		{"zscan", -3, readOnly, mayRead, firstArg, scanElements(core.SortedSetKey), scan, "Lists a sorted set's members a few at a time."},
	}}}
}
