package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// server is a program that can be stopped and started again.
type server struct {
	// Addr is its host and port, the same after every start.
	Addr string
	// Process is its latest run.
	*Process

	t                        testing.TB
	program, dir, host, port string
	args                     []string
	ready                    string // what it prints once it listens
}

func newServer(t testing.TB, program, ready string) *server {
	t.Helper()
	s := &server{t: t, program: Program(t, program), dir: t.TempDir(), Addr: FreeAddr(t), ready: ready}
	s.host, s.port, _ = net.SplitHostPort(s.Addr)
	return s
}

// Start runs a stopped or killed server again on the same port and data, and returns once it
// listens.
func (s *server) Start() {
	s.t.Helper()
	s.Process = Start(s.t, s.dir, s.program, s.args...)
	s.AwaitOutput(s.ready)
}

// Redis starts Redis 8.8 and returns its address. Persistence is off unless args turn it on.
func Redis(t testing.TB, args ...string) string {
	t.Helper()
	s := newServer(t, "redis-server", "Ready to accept connections")
	if version, _ := exec.Command(s.program, "--version").Output(); !strings.Contains(string(version), "v=8.8.") {
		Missing(t, "redis-server 8.8")
	}
	s.args = append([]string{"--bind", s.host, "--port", s.port, "--save", ""}, args...)
	s.Start()
	return s.Addr
}

// NATS is a nats-server with JetStream.
type NATS struct{ *server }

// StartNATS runs nats-server on a free port, with any further arguments.
func StartNATS(t testing.TB, args ...string) *NATS {
	t.Helper()
	s := newServer(t, "nats-server", "Server is ready")
	s.args = append([]string{"--addr", s.host, "--port", s.port, "--jetstream", "--store_dir", s.dir}, args...)
	s.Start()
	return &NATS{s}
}

// Mosquitto is an MQTT broker. Stop saves its sessions and retained messages, and Kill loses
// what was not yet saved.
type Mosquitto struct{ *server }

var mosquittoListener = regexp.MustCompile(`(?m)^listener .*$`)

// StartMosquitto runs Mosquitto with the settings of docs/mosquitto.conf on a
// free port. Each extraConf is a further line, which overrides those settings.
func StartMosquitto(t testing.TB, extraConf ...string) *Mosquitto {
	t.Helper()
	s := newServer(t, "mosquitto", " running")
	shipped, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "mosquitto.conf"))
	if err != nil {
		t.Fatal(err)
	}
	lines := []string{mosquittoListener.ReplaceAllString(string(shipped), "listener "+s.port+" "+s.host)}
	if os.Geteuid() == 0 {
		lines = append(lines, "user root") // any other user could not enter the temporary folder
	}
	conf := strings.Join(append(lines, extraConf...), "\n") + "\n"
	if err := os.WriteFile(filepath.Join(s.dir, "mosquitto.conf"), []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = []string{"-c", "mosquitto.conf"}
	s.Start()
	return &Mosquitto{s}
}

// Stop sends SIGTERM until Mosquitto exits, because Mosquitto misses a signal that comes as it starts.
func (m *Mosquitto) Stop() int {
	m.t.Helper()
	Eventually(m.t, "Mosquitto to stop", func() bool {
		m.Signal(syscall.SIGTERM)
		return m.Exited()
	})
	return m.Wait()
}

// Restart stops Mosquitto cleanly and starts it again.
func (m *Mosquitto) Restart() {
	m.t.Helper()
	m.Stop()
	m.Start()
}
