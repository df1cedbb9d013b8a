package integration

import (
	"net"
	"os"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestRedisPy(t *testing.T) {
	runScript(t, testserver.Python(t, "redis"), "testdata/redispy/client.py")
}

func TestIORedis(t *testing.T) {
	node := testserver.Program(t, "node")
	if _, err := os.Stat("testdata/ioredis/node_modules/ioredis"); err != nil {
		testserver.Missing(t, "ioredis")
	}
	runScript(t, node, "testdata/ioredis/client.js")
}

// runScript gives a script the host and port of a new Weir. The script makes its
// own checks, and prints "ok" after the last and nothing else.
func runScript(t *testing.T, interpreter, script string) {
	t.Helper()
	_, err := os.Stat(script) // also tells the test cache that the result depends on it
	must(t, err)
	host, port, _ := net.SplitHostPort(startWeir(t, respOnly).addr("resp"))
	expectEqual(t, "the output of "+script, oneLine(program{}.succeed(t, interpreter, script, host, port)), "ok")
}
