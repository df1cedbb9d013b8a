package migrate

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

func TestExportLosesAndOverwritesNothing(t *testing.T) {
	s := newScene(t, "streams: {set: {retention: {max_entries: 9}, groups: {g: {ack_wait: 1h}}}}")
	for _, name := range []string{"plain", "taken", "jobs", "ordered", "set"} {
		fill(s.weir, name, 3)
	}
	s.do(s.redis, "SET taken mine")
	s.do(s.weir, "WEIR.DELAY later 1h f v", "XADD once IDMP p k * f v",
		"XGROUP CREATE jobs g 0", "WEIR.POLICY SET jobs g dead_letter dead", "XREADGROUP GROUP g c STREAMS jobs >",
		"WEIR.NACK jobs g c 1 DELAY 1h", "WEIR.TERM jobs g c 2", "WEIR.REDRIVE dead",
		"XADD ordered 4 n 0", "XADD ordered 5 n 9", "XGROUP CREATE ordered g 0", "WEIR.POLICY SET ordered g order_by n", "XREADGROUP GROUP g c STREAMS ordered >")
	s.fails("export --drop-settings", `"taken": Redis has a key`, "delayed entries: 1", "idempotency records: 1", `waiting entries of group "g": 1`,
		`redriven entries of group "g": 1`, `due entries of group "g": 1`, `held entries of group "g": 1`, "nothing was exported")
	s.fails("export --match set", `--drop-settings it cannot leave behind a retention, the policy of group "g"`)
	s.succeeds("export --match plain --dry-run", `would export "plain"`)
	s.redis.Expect("KEYS *", `["taken"]`)
	s.succeeds("export --match set --drop-settings", `exported "set"`, "without a retention")
	s.redis.Expect("XLEN set", ":3")
	s.redis.Expect("TTL set", ":-1")
}

func TestAFailedExportLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct{ at, inRedis, inWeir, want, keys string }{
		"lost connections": {at: "XCLAIM", want: "failed", keys: "[]"},
		"a write to Weir":  {at: "XRANGE", inWeir: "XADD s * f v", want: "changed in Weir", keys: "[]"},
		"a full Redis":     {at: "XADD", inRedis: "CONFIG SET maxmemory 1", want: "OOM", keys: "[]"},
		"a race for a key": {at: "RENAMENX", inRedis: "SET s mine", want: "meanwhile", keys: `["s"]`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			fill(s.weir, "s", 100)
			s.do(s.weir, "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >", "XGROUP CREATE empty g 0 MKSTREAM")
			other := resptest.Dial(t, s.redisAddr)
			if c.inWeir != "" {
				other = resptest.Dial(t, s.weirAddr)
			}
			var done atomic.Bool
			s.redisAddr = relay(t, s.redisAddr, func(sent []byte) bool {
				if !strings.Contains(string(sent), c.at) {
					return true
				} else if c.inRedis+c.inWeir == "" {
					return false
				} else if done.Swap(true) {
					return true
				}
				_, _ = other.Write(resptest.Encode(nil, strings.Fields(c.inRedis+c.inWeir)...))
				_, err := other.Next()
				return err == nil
			})
			s.fails("export", c.want, "nothing was exported")
			s.redis.Expect("KEYS *", c.keys)
		})
	}
}
