package testserver

import (
	"net"
	"testing"
)

// NATS is a nats-server with JetStream that can be stopped and started again.
type NATS struct {
	// Addr is its host and port, the same after every start.
	Addr string
	// Process is its latest run.
	*Process

	t            testing.TB
	program, dir string
	args         []string
}

// StartNATS runs nats-server on a free port, with any further arguments.
func StartNATS(t testing.TB, args ...string) *NATS {
	t.Helper()
	n := &NATS{t: t, program: Program(t, "nats-server"), dir: t.TempDir(), Addr: FreeAddr(t)}
	host, port, _ := net.SplitHostPort(n.Addr)
	n.args = append([]string{"--addr", host, "--port", port, "--jetstream", "--store_dir", n.dir}, args...)
	n.Start()
	return n
}

// Start runs a stopped or killed server again on the same port and data, and returns
// once it listens.
func (n *NATS) Start() {
	n.t.Helper()
	n.Process = Start(n.t, n.dir, n.program, n.args...)
	n.AwaitOutput("Server is ready")
}
