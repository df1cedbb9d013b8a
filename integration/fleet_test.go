package integration

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const fleet = `
adapters: [{type: resp, listen: "127.0.0.1:0"}, {type: mqtt, listen: "127.0.0.1:0"}]
users:
  - password_file: passwd
    streams: {write: ["{user}:*", "id:{client_id}"]}
    subjects: {read: ["devices.{user}.>"], write: ["devices.{user}.>"]}
`

func TestAFleetKeepsItsMosquittoPasswords(t *testing.T) {
	t.Parallel()
	w := &weir{t: t, dir: folderWith(t, fleet)}
	run := func(program string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), testserver.Program(t, program), args...)
		cmd.Dir = w.dir
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	passwd := func(args ...string) {
		if output, err := run("mosquitto_passwd", args...); err != nil {
			t.Fatal(err, output)
		}
	}
	passwords := map[string]string{"pump 7": "pw", "zoë.b": "pä:ss wörd", "*": strings.Repeat("long", 50)}
	passwd("-H", "sha512", "-c", "-b", "passwd", "old", "pw")
	for name, password := range passwords {
		passwd("-b", "passwd", name, password)
	}
	passwords["old"] = "pw"
	w.start()
	mosquitto := func(program, name, password string, args ...string) (string, error) {
		host, port, _ := net.SplitHostPort(w.addr("mqtt"))
		return run(program, append([]string{"-h", host, "-p", port, "-u", name, "-P", password, "-q", "1"}, args...)...)
	}
	for name, password := range passwords {
		_, err := mosquitto("mosquitto_pub", name, password, "-r", "-t", "devices/"+name+"/state", "-m", "on")
		must(t, err)
		refusal, _ := mosquitto("mosquitto_pub", name, password[:len(password)-1]+"?", "-t", "devices/"+name+"/state", "-n")
		expectContains(t, refusal, "bad user name or password")
	}
	for name, password := range passwords {
		got, _ := mosquitto("mosquitto_sub", name, password, "-v", "-t", "#", "-C", "1")
		expectEqual(t, "the retained message", got, "devices/"+name+"/state on\n")
	}

	star := w.dial()
	star.Do("AUTH", "*", passwords["*"])
	star.Expect("XADD *:log 1-0 f v", `"1-0"`)
	for _, stream := range []string{"old:log", "id:", "id:*", "id:{client_id}"} {
		expectContains(t, star.Do("XADD", stream, "*", "f", "v").Text, "NOPERM")
	}

	connect := func(name, password string) *mqtttest.Conn {
		return mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{Username: name, Password: password})
	}
	removed, renewed, kept := connect("old", "pw"), connect("pump 7", "pw"), connect("zoë.b", passwords["zoë.b"])
	passwd("-D", "passwd", "old")
	passwd("-b", "passwd", "pump 7", "new")
	passwd("-b", "passwd", "added", "pw")
	w.rewrite(fleet)
	removed.ExpectClosed(mqtttest.Silent)
	renewed.ExpectClosed(mqtttest.Silent)
	connect("pump 7", "new")
	connect("added", "pw")
	expectContains(t, w.Output(), "removed a user")

	must(t, os.WriteFile(filepath.Join(w.dir, "passwd"), []byte("added:hunter2\n"), 0o600))
	w.rewrite(fleet)
	expectContains(t, w.Output(), "line 1: the password is not hashed")
	kept.Ping()
}

// BenchmarkFleet starts Weir with 100,000 users. Then 10,000 of them connect at once from one address, each trying
// only once. Beside them come 500 with a wrong password, 500 with an unknown name, and an admin with a bcrypt hash.
func BenchmarkFleet(b *testing.B) {
	const users, devices, misfits = 100_000, 10_000, 500
	testserver.Weir(b)                            // builds it
	for _, iterations := range []int{101, 1000} { // the first is the default of Mosquitto 2.0
		b.Run(fmt.Sprint("iterations=", iterations), func(b *testing.B) {
			salt := []byte("twelve bytes")
			sum, err := pbkdf2.Key(sha512.New, "pw", salt, iterations, sha512.Size)
			must(b, err)
			var passwd bytes.Buffer
			for i := range users {
				fmt.Fprintf(&passwd, "d%d:$7$%d$%s$%s\n", i, iterations, base64.StdEncoding.EncodeToString(salt), base64.StdEncoding.EncodeToString(sum))
			}
			adminHash, err := bcrypt.GenerateFromPassword([]byte("pw"), 12)
			must(b, err)
			yaml := fleet + "  - {name: ops, admin: true, password_hash: " + string(adminHash) + "}"
			for b.Loop() {
				w := &weir{t: b, dir: folderWith(b, yaml)}
				must(b, os.WriteFile(filepath.Join(w.dir, "passwd"), passwd.Bytes(), 0o600))
				timed := func(unit string, do func()) {
					start := time.Now()
					do()
					b.ReportMetric(time.Since(start).Seconds(), unit)
				}
				timed("s/start", w.start)
				timed("s/reload", func() { w.rewrite(yaml) })

				var right, wrong sync.WaitGroup
				var arrived, refused atomic.Int64
				addr := w.addr("mqtt")
				timed("s/fleet", func() {
					for i := range devices {
						if i%(devices/misfits) == 0 {
							wrong.Go(func() { connectDevice(b, addr, fmt.Sprint("d", devices+i), "wrong") })
							wrong.Go(func() { connectDevice(b, addr, fmt.Sprint("retired", i), "pw") })
						}
						right.Go(func() {
							if !connectDevice(b, addr, fmt.Sprint("d", i), "pw") {
								refused.Add(1)
							}
							if arrived.Add(1) == devices/10 {
								timed("s/admin", func() { expectEqual(b, "the admin's login", connectDevice(b, addr, "ops", "pw"), true) })
							}
						})
					}
					right.Wait()
				})
				wrong.Wait()
				expectEqual(b, "the devices that were refused", refused.Load(), 0)
				w.Kill()
			}
		})
	}
}

// connectDevice reports whether an MQTT 3.1.1 CONNECT is accepted. The connection stays open.
func connectDevice(t testing.TB, addr, name, password string) bool {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = socket.Close() })
	const level4WithLoginAndCleanSession = "\x04\xc2\x00\x00"
	_, _ = socket.Write(mqtttest.Frame(0x10, mqtttest.Text("MQTT"), []byte(level4WithLoginAndCleanSession), mqtttest.Text(name), mqtttest.Text(name), mqtttest.Text(password)))
	var connack [4]byte
	_, err = io.ReadFull(socket, connack[:])
	return err == nil && connack[3] == 0
}
