package server

import (
	"bytes"
	"strings"
	"sync"
)

// unsupported lists the Redis commands that people are likely to try, grouped by the reason why Weir lacks them.
var unsupported = map[string]string{
	"Weir stores only streams, not strings or bitmaps": "append bitcount bitfield bitfield_ro bitop bitpos decr decrby delex digest get getbit getdel " +
		"getex getrange getset incr incrby incrbyfloat increx lcs mget mset msetex msetnx psetex set setbit setex setnx setrange strlen substr",
	"Weir stores only streams, not hashes": "hdel hexists hexpire hexpireat hexpiretime hget hgetall hgetdel hgetex hincrby hincrbyfloat hkeys hlen " +
		"hmget hmset hpersist hpexpire hpexpireat hpexpiretime hpttl hrandfield hscan hset hsetex hsetnx hstrlen httl hvals",
	"Weir stores only streams, not lists": "blmove blmpop blpop brpop brpoplpush lindex linsert llen lmove lmpop lpop lpos lpush lpushx lrange " +
		"lrem lset ltrim rpop rpoplpush rpush rpushx sort sort_ro",
	"Weir stores only streams, not sets": "sadd scard sdiff sdiffstore sinter sintercard sinterstore sismember smembers smismember smove spop " +
		"srandmember srem sscan sunion sunionstore",
	"Weir stores only streams, not sorted sets or places": "bzmpop bzpopmax bzpopmin zadd zcard zcount zdiff zdiffstore zincrby zinter zintercard " +
		"zinterstore zlexcount zmpop zmscore zpopmax zpopmin zrandmember zrange zrangebylex zrangebyscore zrangestore zrank zrem zremrangebylex " +
		"zremrangebyrank zremrangebyscore zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore zunion zunionstore " +
		"geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore",
	"Weir stores only streams": "pfadd pfcount pfmerge vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim " +
		"arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset " +
		"json. ft. ts. bf. cf. cms. topk. tdigest.",
	"Weir runs no Lua scripts or functions": "eval eval_ro evalsha evalsha_ro fcall fcall_ro script",
	"Weir has only database 0":              "move swapdb",
}

// notServed returns the reason why Weir lacks a Redis command, or "".
func notServed(name []byte) string {
	name = name[:min(len(name), 32)]
	if dot := bytes.IndexByte(name, '.'); dot >= 0 {
		name = name[:dot+1] // a module's prefix
	}
	return reasons()[strings.ToLower(string(name))]
}

var reasons = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for why, names := range unsupported {
		for name := range strings.FieldsSeq(names) {
			byName[name] = why
		}
	}
	return byName
})
