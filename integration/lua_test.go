package integration

import (
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestGoRedisLoadsItsScriptAgainAfterARestart(t *testing.T) {
	w, before := startGoRedis(t)
	count := redis.NewScript("return redis.call('incrby', KEYS[1], ARGV[1])")
	expectResult[any](t, count.Run(t.Context(), before, []string{"count"}, 2), int64(2))
	expectResult(t, count.Exists(t.Context(), before), []bool{true})
	w.Kill()
	w.start()
	after := redis.NewClient(&redis.Options{Addr: w.addr("resp")})
	defer after.Close()
	expectResult(t, count.Exists(t.Context(), after), []bool{false})
	expectResult[any](t, count.Run(t.Context(), after, []string{"count"}, 3), int64(5))
}
