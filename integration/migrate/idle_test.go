package migrate

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// roundTrip imports two streams from database 3 and exports them to a new Redis. It calls
// via with the scene before each, which may put relays in the way.
func roundTrip(t *testing.T, via func(s *scene), redisArgs ...string) {
	s := newScene(t, "")
	weirAddr := s.weirAddr
	run := func(command, want string, without ...string) {
		addr := s.redisAddr
		via(s)
		s.run(append(strings.Fields(command), "redis://"+s.redisAddr+"/3", "--weir", "redis://"+s.weirAddr), 0, want)
		s.weirAddr, s.redis = weirAddr, resptest.Dial(t, addr)
		s.do(s.redis, "SELECT 3")
		s.expectEqual(without...)
	}
	s.newRedis(redisArgs...)
	s.do(s.redis, "SELECT 3")
	for _, name := range []string{"a", "b"} {
		fill(s.redis, name, 60)
		s.do(s.redis, "XGROUP CREATE "+name+" g 0", "XREADGROUP GROUP g c STREAMS "+name+" >", "XDEL "+name+" 7")
	}
	run("import --finish", "The import is finished")
	s.newRedis(redisArgs...)
	run("export", "verified equal: 2", "seen-time", "active-time")
}

func TestRedisTimesOutWhileWeirIsSlow(t *testing.T) {
	roundTrip(t, func(s *scene) {
		var paused atomic.Bool
		redis := resptest.Dial(t, s.redisAddr)
		s.weirAddr = relay(t, s.weirAddr, func(sent []byte) bool {
			if text := string(sent); (strings.Contains(text, "ADD") || strings.Contains(text, "XRANGE")) && !paused.Swap(true) {
				testserver.Eventually(t, "Redis to close the idle connections", func() bool {
					return strings.Count(redis.Do("CLIENT", "LIST").Text, "\n") == 1
				})
			}
			return true
		})
	}, "--timeout", "1")
}

func TestConnectionsAreClosedAtAnyCommand(t *testing.T) {
	for _, command := range []string{"INFO", "SELECT", "SCAN", "XRANGE", "XPENDING", "ADD", "PEND", "FINISH", "XCLAIM", "XDEL", "WATCH", "RENAMENX"} {
		t.Run(command, func(t *testing.T) {
			roundTrip(t, func(s *scene) {
				for _, addr := range []*string{&s.redisAddr, &s.weirAddr} {
					var closed atomic.Bool
					*addr = relay(t, *addr, func(sent []byte) bool { return !strings.Contains(string(sent), command) || closed.Swap(true) })
				}
			})
		})
	}
}

func TestAnotherRedisIsNotTakenForTheSame(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 3)
	first, second := s.redisAddr, testserver.Redis(t)
	var moved atomic.Bool
	s.redisAddr = relayTo(t, func() string {
		if moved.Load() {
			return second
		}
		return first
	}, func(sent []byte) bool { return !strings.Contains(string(sent), "XRANGE") || moved.Swap(true) })
	s.fails("import", "restarted or been replaced")
}
