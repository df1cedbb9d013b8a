package server

import (
	"bytes"
	"strings"
	"sync"
)

// unsupported lists the Redis commands that people are likely to try, grouped by the reason why Weir lacks them.
var unsupported = map[string]string{
	"Weir has no bitmaps":           "bitcount bitfield bitfield_ro bitop bitpos getbit setbit",
	"Weir does not compare strings": "lcs",
	"in Weir a hash expires as a whole, and its fields have no expiry": "hexpire hexpireat hexpiretime hgetex hpersist hpexpire hpexpireat " +
		"hpexpiretime hpttl hsetex httl",
	"Weir has no lists; use a stream": "blmove blmpop blpop brpop brpoplpush lindex linsert llen lmove lmpop lpop lpos lpush lpushx lrange " +
		"lrem lset ltrim rpop rpoplpush rpush rpushx sort sort_ro",
	"Weir has no sets; use a hash or a sorted set": "sadd scard sdiff sdiffstore sinter sintercard sinterstore sismember smembers smismember smove spop " +
		"srandmember srem sscan sunion sunionstore",
	"Weir does not combine or copy sorted sets": "zdiff zdiffstore zinter zintercard zinterstore zrangestore zunion zunionstore",
	"Weir has no geospatial indexes":            "geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore",
	"Weir stores only streams, strings, hashes and sorted sets": "pfadd pfcount pfmerge vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim " +
		"arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset " +
		"json. ft. ts. bf. cf. cms. topk. tdigest.",
	"Weir has no Redis functions: send the script with EVAL": "fcall fcall_ro",
	"Weir has only database 0":                               "move swapdb",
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
