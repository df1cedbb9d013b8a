package integration

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestRedisPy(t *testing.T) {
	// A distribution's package is for its own Python, which may not be the first on PATH.
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import redis").Run() == nil {
			runScript(t, python, "testdata/redispy/client.py")
			return
		}
	}
	testserver.Missing(t, "redis-py")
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
