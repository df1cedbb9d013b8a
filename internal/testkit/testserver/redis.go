package testserver

import (
	"net"
	"os/exec"
	"strings"
	"testing"
)

// Redis starts Redis 8.8 without persistence, unless args turn it on, and
// returns its address.
func Redis(t testing.TB, args ...string) string {
	t.Helper()
	program := Program(t, "redis-server")
	if version, _ := exec.Command(program, "--version").Output(); !strings.Contains(string(version), "v=8.8.") {
		Missing(t, "redis-server 8.8")
	}
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	Start(t, t.TempDir(), program, append([]string{"--bind", host, "--port", port, "--save", ""}, args...)...).
		AwaitOutput("Ready to accept connections")
	return addr
}
