package integration

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// programTime is how long a program that ends by itself may take. Some compile, or add 100 million entries.
const programTime = 20 * time.Minute

// program is a run of a program that ends by itself.
type program struct {
	dir, stdin string
	env        []string // besides the test's own
}

// run returns what the program printed on either stream, and its exit code.
func (p program) run(t testing.TB, name string, args ...string) (output string, code int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdin = p.dir, strings.NewReader(p.stdin)
	cmd.Env = append(cmd.Environ(), p.env...)
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || ctx.Err() != nil) {
		t.Fatalf("%s %q: %v\n%s", name, args, err, text)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

// succeed is run for a program that must exit with 0.
func (p program) succeed(t testing.TB, name string, args ...string) string {
	t.Helper()
	output, code := p.run(t, name, args...)
	if code != 0 {
		t.Fatalf("%s %q exited with %d:\n%s", name, args, code, output)
	}
	return output
}

// redisFlags points redis-cli or redis-benchmark at addr.
func redisFlags(addr string, more ...string) []string {
	host, port, _ := net.SplitHostPort(addr)
	return append([]string{"-h", host, "-p", port}, more...)
}
