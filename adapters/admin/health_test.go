package admin

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
)

// pause stops a goroutine until the test lets it go.
type pause struct{ reached, over chan struct{} }

func newPause() pause { return pause{make(chan struct{}), make(chan struct{})} }

func (p pause) wait() {
	close(p.reached)
	<-p.over
}

type slowToOpen struct {
	disk.FS
	pause
}

func (fs slowToOpen) Lock(path string) (io.Closer, bool, error) {
	fs.wait()
	return fs.FS.Lock(path)
}

type slowToStop struct{ pause }

func (slowToStop) Open(*broker.Broker) error { return nil }

func (a slowToStop) Serve(ctx context.Context) error {
	<-ctx.Done()
	a.wait()
	return nil
}

// selfSigned writes a file with a key and a certificate that is for 127.0.0.1 and for the user "robot".
func selfSigned(t *testing.T) (path string, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "robot"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path = filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(path, text, 0o600))
	client = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}}}
	client.RootCAs.AppendCertsFromPEM(text)
	return path, client
}

func (c client) expectPhase(status int, want phase) {
	c.t.Helper()
	equal(c.t, fmt.Sprint(c.call("GET /healthz")), "200ok\n")
	equal(c.t, fmt.Sprint(c.call("GET /readyz")), fmt.Sprint(status, string(want), "\n"))
	if want != ready {
		c.refused("GET /api/v1/streams", http.StatusServiceUnavailable, codeUnavailable)
	}
}

func TestReadinessFollowsTheBrokersLife(t *testing.T) {
	both, secure := selfSigned(t)
	cfg := parse(t, fmt.Sprintf(`
adapters: [{type: slow}, {type: tweaked, listen: "127.0.0.1:0", tls: {cert: %q, key: %[1]q, client_ca: %[1]q}}]
users: [{name: robot, certificate: robot}, {name: admin, password: pw, admin: true}]`, both))
	var s *server
	opening, closing := newPause(), newPause()
	opts := broker.Options{Adapters: []broker.AdapterType{
		tweaked(func(made *server) { s = made }),
		{Name: "slow", New: func(*config.Config, config.Adapter) (broker.Adapter, error) { return slowToStop{closing}, nil }},
	}}
	var b *broker.Broker
	done := make(chan error)
	go func() {
		var err error
		opts.Disk.FS = slowToOpen{disk.OS{}, opening}
		b, err = broker.Open(t.Context(), cfg, opts)
		done <- err
	}()
	<-opening.reached
	c := connect(t, "https://"+s.listener.Addr().String())
	c.http.Transport.(*http.Transport).TLSClientConfig = secure
	c.expectPhase(http.StatusServiceUnavailable, recovering)

	close(opening.over)
	must(t, <-done)
	c.expectPhase(http.StatusOK, ready)
	c.as("admin").expect("GET /api/v1/whoami", `{"user":"admin"}`)
	c.expect("GET /api/v1/whoami", `{"user":"robot","admin":false}`)

	go func() { done <- b.Close() }()
	<-closing.reached
	c.expectPhase(http.StatusServiceUnavailable, stopping)
	close(closing.over)
	must(t, <-done)
}

func TestAFailedStartFreesThePort(t *testing.T) {
	c := start(t, plain)
	var s *server
	opts := broker.Options{Adapters: []broker.AdapterType{Type, tweaked(func(made *server) { s = made })}}
	open := func(dataDir, items string) string {
		_, err := broker.Open(t.Context(), parse(t, fmt.Sprintf("data_dir: %q\nadapters: [%s]", dataDir, items)), opts)
		if _, accepting := s.listener.Accept(); err == nil || accepting == nil {
			t.Fatal("the broker or its listener is running")
		}
		return err.Error()
	}
	items := fmt.Sprintf(`{type: tweaked, listen: "127.0.0.1:0"}, {type: admin, listen: %q}`, c.b.Addr())
	if got := open(t.TempDir(), items); !strings.Contains(got, "already in use") {
		t.Errorf("with a port taken: %s", got)
	}
	if got := open(c.b.Config().DataDir, items); !strings.Contains(got, c.b.Config().DataDir) {
		t.Errorf("with the data directory taken too: %s", got)
	}
}
