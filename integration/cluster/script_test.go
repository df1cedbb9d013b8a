package cluster

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
)

func TestScriptsEffectsOutliveItsLeader(t *testing.T) {
	t.Parallel()
	c := start(t, clustertest.Options{})
	sha := strings.Trim(ask(t, c.Leader(), "SCRIPT LOAD return(1)"), `"`)
	chosen := ask(t, c.Leader(), "EVAL redis.call('set','k',math.random(2^40))return(redis.call('get','k')) 0")
	c.Leader().Kill()
	expect(t, c.Leader(), "GET k", chosen)
	expect(t, c.Leader(), "EVALSHA "+sha+" 0", "-NOSCRIPT No matching script. Please use EVAL.")
}
