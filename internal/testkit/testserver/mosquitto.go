package testserver

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

var mosquittoListener = regexp.MustCompile(`(?m)^listener .*$`)

// Mosquitto is an MQTT broker that can be stopped and started again. Stop saves
// its sessions and retained messages, and Kill loses what was not yet saved.
type Mosquitto struct {
	// Addr is its host and port, the same after every start.
	Addr string
	// Process is its latest run.
	*Process

	t            testing.TB
	program, dir string
}

// StartMosquitto runs Mosquitto with the settings of docs/mosquitto.conf on a
// free port. Each extraConf is a further line, which overrides those settings.
func StartMosquitto(t testing.TB, extraConf ...string) *Mosquitto {
	t.Helper()
	m := &Mosquitto{t: t, program: Program(t, "mosquitto"), dir: t.TempDir(), Addr: FreeAddr(t)}
	host, port, _ := net.SplitHostPort(m.Addr)
	lines := []string{mosquittoListener.ReplaceAllString(shippedMosquittoConf(t), "listener "+port+" "+host)}
	if os.Geteuid() == 0 {
		lines = append(lines, "user root") // any other user could not enter the temporary folder
	}
	conf := strings.Join(append(lines, extraConf...), "\n") + "\n"
	if err := os.WriteFile(filepath.Join(m.dir, "mosquitto.conf"), []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	m.Start()
	return m
}

// Start runs a stopped or killed Mosquitto again on the same port and data, and
// returns once it listens.
func (m *Mosquitto) Start() {
	m.t.Helper()
	m.Process = Start(m.t, m.dir, m.program, "-c", "mosquitto.conf")
	m.AwaitOutput(" running")
}

// Stop asks Mosquitto to end until it has: it misses a signal that comes as it starts.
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

func shippedMosquittoConf(t testing.TB) string {
	t.Helper()
	conf, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "mosquitto.conf"))
	if err != nil {
		t.Fatal(err)
	}
	return string(conf)
}
