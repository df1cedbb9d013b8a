package natsbridge

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

type login struct{ url, keys, failure string }

// tryLogins expects each to fail as it says, or else to get an entry through the remote
// and back. Each url has a %s for the address.
func tryLogins(t *testing.T, conf string, logins ...login) {
	t.Helper()
	remote := testserver.StartNATS(t, "--config", writeFile(t, conf))
	for _, l := range logins {
		w := launch(t, t.TempDir(), fmt.Sprintf(l.url, remote.Addr), "in: [{subject: a, stream: back}], out: [{stream: orders, subject: a}], "+l.keys)
		if l.failure != "" {
			w.await("cannot connect.*" + l.failure)
		} else {
			w.await(connected).order("x")
			w.expect("back", "x")
		}
		w.stop().never(secret)
	}
}

func TestPasswordAndToken(t *testing.T) {
	t.Parallel()
	tryLogins(t, `authorization { user: weir, password: "hunter2/@" }`,
		login{"nats://%s", `username: weir, password: "hunter2/@"`, ""},
		login{"nats://weir:hunter2%%2F%%40@%s", "", ""},
		login{"nats://weir@%s", `password: "hunter2/@"`, ""},
		login{"nats://weir:hunter2@%s", "", "Authorization Violation"},
		login{"tls://weir:hunter2@%s", "", "does not offer it"})
	tryLogins(t, "authorization { token: hunter2 }",
		login{"nats://%s", "token: hunter2", ""},
		login{"nats://hunter2@%s", "", ""},
		login{"nats://%s", "token: hunter2x", "Authorization Violation"})
}

func TestTLS(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	self := &x509.Certificate{DNSNames: []string{"remote.test"}, NotAfter: time.Now().Add(time.Hour)}
	asFile := func(kind string, der []byte) string {
		return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert := asFile("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, self, self, public, private)))
	key := asFile("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
	conf := fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, ", cert, key)
	trusting := fmt.Sprintf("tls: {ca: %q, server_name: remote.test", cert)

	tryLogins(t, conf+"verify: true }",
		login{"tls://%s", fmt.Sprintf("%s, cert: %q, key: %q}", trusting, cert, key), ""},
		login{"tls://%s", trusting + "}", "logging in"},
		login{"tls://%s", "tls: {server_name: remote.test}", "unknown authority"},
		login{"tls://%s", fmt.Sprintf("tls: {ca: %q}", cert), "cannot validate certificate for 127.0.0.1"})
	tryLogins(t, conf+"handshake_first: true }", login{"tls://%s", trusting + ", handshake_first: true}", ""})
}

// issue returns a JWT of NATS's kind, with no limits.
func issue(issuer, holder nkeys.KeyPair, kind string) string {
	encode := base64.RawURLEncoding.EncodeToString
	unlimited := map[string]string{
		"user":    `"subs":-1,"data":-1,"payload":-1,`,
		"account": `"limits":{"subs":-1,"data":-1,"payload":-1,"conn":-1},`,
	}
	claims := fmt.Appendf(nil, `{"iss":%q,"sub":%q,"nats":{%s"type":%q,"version":2}}`, must(issuer.PublicKey()), must(holder.PublicKey()), unlimited[kind], kind)
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(claims)
	return signed + "." + encode(must(issuer.Sign([]byte(signed))))
}

func TestCredentialsAreReadForEachConnection(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	remote := testserver.StartNATS(t, "--config", writeFile(t, fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}",
		issue(operator, operator, "operator"), must(system.PublicKey()), issue(operator, system, "account"), must(account.PublicKey()), issue(operator, account, "account"))))
	creds := func(issuer nkeys.KeyPair) string {
		const block = "-----BEGIN %s-----\n%s\n------END %[1]s------\n\n"
		return fmt.Sprintf(block, "NATS USER JWT", issue(issuer, user, "user")) + fmt.Sprintf(block, "USER NKEY SEED", must(user.Seed()))
	}
	file := writeFile(t, creds(must(nkeys.CreateAccount())))
	w := launch(t, t.TempDir(), "nats://"+remote.Addr, fmt.Sprintf("credentials: %q, out: [{stream: orders, subject: hq.orders}]", file))
	w.await("cannot connect.*Authorization Violation").order("x")
	if err := os.Rename(writeFile(t, creds(account)), file); err != nil {
		t.Fatal(err)
	}
	w.settled(ordersGroup, 0)
	w.never(string(must(user.Seed())) + "|eyJ")
}
