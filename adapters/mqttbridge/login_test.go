package mqttbridge

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// selfSigned writes a certificate for a host name, and its key.
func selfSigned(t *testing.T, name string) (certFile, keyFile string) {
	t.Helper()
	must := func(der []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(nil, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), name+".pem")
		must(nil, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

// startSecured gives Mosquitto a second listener, with TLS and further settings.
func startSecured(t *testing.T, settings ...string) (m *testserver.Mosquitto, addr, ca string) {
	t.Helper()
	ca, key := selfSigned(t, "remote.test")
	addr = testserver.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	conf := []string{"listener " + port + " " + host, "certfile " + ca, "keyfile " + key}
	return testserver.StartMosquitto(t, append(conf, settings...)...), addr, ca
}

func expectTraffic(t *testing.T, m *testserver.Mosquitto, w *weir) {
	t.Helper()
	w.awaitLog(connected)
	d := newDevice(t, m.Addr, "c")
	d.publish("s", "in")
	w.add("commands", "data", "out")
	d.expect("c=out")
	w.expectStored("telemetry", "s=in")
	w.stop()
}

func TestTLSWithPassword(t *testing.T) {
	t.Parallel()
	passwords := filepath.Join(t.TempDir(), "passwords")
	if output, err := exec.Command(testserver.Program(t, "mosquitto_passwd"), "-c", "-b", passwords, "weir", "hunter2/@").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	m, addr, ca := startSecured(t, "password_file "+passwords)
	trusting := fmt.Sprintf("%s, tls: {ca: %q, server_name: remote.test}", bothWays, ca)

	for _, c := range []struct{ url, keys, cause string }{
		{"ssl://" + addr, trusting + `, username: weir, password: "hunter2/@"`, ""},
		{"mqtts://weir:hunter2%2F%40@" + addr, trusting, ""},
		{"mqtts://weir:hunter2@" + addr, trusting, "refused the login"},
		{"tls://weir:hunter2@" + addr, bothWays + ", tls: {server_name: remote.test}", "unknown authority"},
		{"tls://weir:hunter2@" + addr, fmt.Sprintf("%s, tls: {ca: %q}", bothWays, ca), "cannot validate certificate for 127.0.0.1"},
		{"tcp://weir:hunter2@" + addr, bothWays, "logging in"},
	} {
		w := launch(t, c.url, c.keys)
		if c.cause == "" {
			expectTraffic(t, m, w)
		} else {
			w.awaitLog("cannot connect", c.cause)
			w.stop()
		}
		w.expectNoLog("hunter2")
	}
}

func TestTLSWithClientCertificate(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t, "weir.test")
	m, addr, ca := startSecured(t, "cafile "+cert, "require_certificate true")
	w := launch(t, "mqtts://"+addr, fmt.Sprintf("%s, tls: {ca: %q, server_name: remote.test}", bothWays, ca))
	w.awaitLog("cannot connect", "certificate required")
	w.stop()
	expectTraffic(t, m, launch(t, "mqtts://"+addr,
		fmt.Sprintf("%s, tls: {ca: %q, server_name: remote.test, cert: %q, key: %q}", bothWays, ca, cert, key)))
}
