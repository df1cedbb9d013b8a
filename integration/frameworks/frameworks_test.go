// Package frameworks runs small applications, built on real frameworks, against the weir binary.
// Each is given the address of an empty server, makes its own checks, and prints "ok" after the last.
package frameworks

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

var originals = flag.Bool("frameworks.originals", false, "run against Redis and nats-server, to check the applications themselves")

func TestSocketIO(t *testing.T) {
	for _, mode := range []string{"plain", "sharded"} {
		t.Run(mode, func(t *testing.T) { run(t, "resp", node(t), "testdata/node/socketio.js", mode) })
	}
}

func TestNATSKeyValueAndObjects(t *testing.T) {
	run(t, "nats", node(t), "testdata/node/buckets.js")
}

func TestWatermill(t *testing.T) {
	run(t, "nats", testserver.Program(t, "go"), "run", "-C", "testdata/watermill", ".")
}

func TestRedisPyLock(t *testing.T) {
	run(t, "resp", testserver.Python(t, "redis"), "testdata/redispy/lock.py")
}

func TestSymfonyMessenger(t *testing.T) {
	php := testserver.Program(t, "php")
	const installed = `exit(extension_loaded("redis") && stream_resolve_include_path("Symfony/Component/Messenger/autoload.php") ? 0 : 1);`
	if exec.Command(php, "-r", installed).Run() != nil {
		testserver.Missing(t, "Symfony Messenger")
	}
	run(t, "resp", php, "testdata/symfony/messenger.php")
}

func node(t *testing.T) string {
	testserver.SkipIfShort(t)
	if _, err := os.Stat("testdata/node/node_modules"); err != nil {
		testserver.Missing(t, "testdata/node/node_modules")
	}
	return testserver.Program(t, "node")
}

// run starts a server with one adapter, and runs an application with the server's address as its last argument.
func run(t *testing.T, adapter, program string, args ...string) {
	t.Parallel()
	sources, _ := filepath.Glob("testdata/*/*")
	for _, source := range sources {
		_, _ = os.Stat(source) // tells the test cache that the result depends on it
	}
	args = append(args, serve(t, adapter))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var diagnostics strings.Builder
	application := exec.CommandContext(ctx, program, args...)
	application.Stderr, application.WaitDelay = &diagnostics, time.Second
	if output, err := application.Output(); err != nil || string(output) != "ok\n" {
		t.Fatalf("%s: %v\n%s%s", application, err, output, &diagnostics)
	}
}

func serve(t *testing.T, adapter string) string {
	if *originals && adapter == "nats" {
		return testserver.StartNATS(t).Addr
	} else if *originals {
		return testserver.Redis(t)
	}
	dir, addr := t.TempDir(), testserver.FreeAddr(t)
	config := fmt.Appendf(nil, "adapters: [{type: %s, listen: %q}]\n", adapter, addr)
	if err := os.WriteFile(filepath.Join(dir, "broker.yaml"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	testserver.Start(t, dir, testserver.Weir(t), "serve").AwaitOutput("weir is ready")
	return addr
}
