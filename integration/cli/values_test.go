package cli

import (
	"strings"
	"testing"
)

func TestABackupKeepsValues(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	c := w.dial()
	c.Expect("SET lock owner PXAT 99999999999999", "+OK")
	c.Expect("HSET offsets a 1 b 2", ":2")
	c.Expect("ZADD due 1.5 first 2 second", ":2")
	c.Expect("SET gone 1", "+OK")
	w.run("backup", "first.tar").prints(".*") // so that the next has a checkpoint with later changes
	c.Expect("HDEL offsets a", ":1")
	c.Expect("ZPOPMIN due", `["first" "1.5"]`)
	c.Expect("DEL gone", ":1")

	again := restored(t, w.run("backup", "-").out)
	c = again.dial()
	c.Expect("MGET lock gone", `["owner" $-1]`)
	c.Expect("PEXPIRETIME lock", ":99999999999999")
	c.Expect("HGETALL offsets", `["b" "2"]`)
	c.Expect("ZRANGE due 0 -1 WITHSCORES", `["second" "2"]`)
	again.server.Stop()
	again.run("verify").prints(".* values: 3.")
}

func TestCommandsSayThatANameIsAValue(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.dial().Expect("HSET offsets a 1", ":1")
	for _, line := range []string{
		"stream purge offsets --yes", "stream create offsets", "stream delete offsets --yes", "group create offsets g", "groups offsets",
		"status offsets", "tail offsets", "publish offsets a=1", "redrive offsets",
	} {
		w.run(strings.Fields(line)...).fails(`"offsets" is a hash, not a stream`)
	}
}
