package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestLoginErrorsSayWhatToDo(t *testing.T) {
	t.Setenv("ROOT_PASSWORD", "open sesame") // which the commands are not given
	addr := testserver.FreeAddr(t)
	w := startWeir(t, fmt.Sprintf(`adapters: [{type: resp, listen: "127.0.0.1:0"}, {type: admin, listen: %q}]
users:
  - {name: root, password: ${ROOT_PASSWORD}, admin: true}
  - {name: viewer, password: look, streams: {read: [s]}}
`, addr))
	root := w.with("WEIR_URL=", "WEIR_USER=root", "WEIR_PASSWORD=open sesame")
	root.run("publish", "s", "a=1").prints(`\S+`)
	root.run("backup", "b.tar").prints("Backed up.*")
	root.run("restore", "b.tar").fails("data is in use")

	w.run("streams").fails("needs a login", "--user")
	w.run("streams", "--user", "root").fails("set WEIR_PASSWORD")
	viewer := w.with("WEIR_USER=viewer", "WEIR_PASSWORD=look")
	viewer.run("streams").prints(`STREAM.*\ns 1 .*`)
	viewer.pipe(numbered(3), "publish", "s").fails("line 1: ", "a user with that right")
	viewer.run("backup", "c.tar").fails("a user with that right")
	for want, r := range map[string]result{
		`refused the user "root" or its password`: root.with("WEIR_PASSWORD=hunter2").run("streams"),
		"must not hold a user or a password":      w.run("streams", "--url", "http://root:hunter2@"+addr),
		"not taken as an argument":                w.run("hash-password", "hunter2"),
	} {
		if r.fails(want); strings.Contains(r.out+r.err, "hunter2") {
			t.Errorf("the password is in %+v", r)
		}
	}
	root.run("streams", "--url", w.addr("resp")).fails("admin")
	w.server.Stop()
	root.run("tail", "s").fails("nothing is listening at http://"+addr, "weir serve")
}

// certify writes name.pem and name.key, for a certificate that signs itself.
func (s *shell) certify(name string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.ok(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.ok(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.ok(err)
	s.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	s.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	w, addr := &weir{shell: newShell(t)}, testserver.FreeAddr(t)
	w.certify("server")
	w.certify("ops")
	w.write("broker.yaml", fmt.Sprintf(`adapters: [{type: admin, listen: %q, tls: {cert: server.pem, key: server.key, client_ca: ops.pem}}]
users: [{name: ops, certificate: ops, admin: true}]`, addr))
	w.serve()
	w.run("streams").fails("https://")
	w.with("WEIR_URL=").run("streams", "--cert", "ops.pem", "--key", "ops.key").prints("")
	remote := w.with("WEIR_URL=https://" + addr)
	remote.run("streams").fails("not trusted", "--ca")
	remote.run("streams", "--ca", "server.pem").fails("--cert")
	remote.run("streams", "--ca", "server.pem", "--cert", "ops.pem", "--key", "ops.key").prints("")
}

func TestHashPasswordFromAPipe(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	hash := s.pipe(" pass word \r\nmore", "hash-password").prints(`\$2a\$12\$\S{53}`)
	s.ok(bcrypt.CompareHashAndPassword([]byte(strings.TrimSpace(hash)), []byte(" pass word ")))
	s.pipe("\n", "hash-password").fails("empty")
	s.pipe(strings.Repeat("x", 73), "hash-password").fails("72 bytes")
}

func TestNoPasswordGoesToAPortThatTheFileDoesNotGiveWeir(t *testing.T) {
	t.Parallel()
	s := newShell(t).with("WEIR_USER=ops", "WEIR_PASSWORD=secret")
	s.write("broker.yaml", respOnly)
	s.run("streams").fails("broker.yaml has no admin adapter", "--url")
}
