// Package migrate tests `weir import` and `weir export` from outside, against a real Redis.
package migrate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// scene is a Redis and a Weir.
type scene struct {
	t                   *testing.T
	binary, dir         string
	process             *testserver.Process
	redisAddr, weirAddr string
	redis, weir         *resptest.Conn
	env                 []string
}

// newScene adds yaml to Weir's configuration.
func newScene(t *testing.T, yaml string) *scene {
	t.Helper()
	t.Parallel()
	binary := testserver.Weir(t)
	s := &scene{t: t, binary: binary, dir: t.TempDir()}
	s.configure("127.0.0.1:0", yaml)
	s.newRedis()
	s.startWeir()
	return s
}

func (s *scene) configure(listen, yaml string) {
	yaml = fmt.Sprintf("adapters: [{type: resp, listen: %q}]\n%s", listen, yaml)
	if err := os.WriteFile(filepath.Join(s.dir, "broker.yaml"), []byte(yaml), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// newRedis puts another in the place of the scene's. WEIR_OTHER_REDIS names a program
// to try in place of Redis 8.8, such as valkey-server.
func (s *scene) newRedis(args ...string) {
	if program := os.Getenv("WEIR_OTHER_REDIS"); program == "" {
		s.redisAddr = testserver.Redis(s.t, args...)
	} else {
		s.redisAddr = testserver.FreeAddr(s.t)
		host, port, _ := strings.Cut(s.redisAddr, ":")
		testserver.Start(s.t, s.t.TempDir(), program, append([]string{"--bind", host, "--port", port, "--save", ""}, args...)...).
			AwaitOutput("Ready to accept connections")
	}
	s.redis = resptest.Dial(s.t, s.redisAddr)
}

func (s *scene) startWeir() {
	s.process = testserver.Start(s.t, s.dir, s.binary, "serve")
	s.process.AwaitOutput("weir is ready")
	s.weirAddr = regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(s.process.Output())[1]
	s.weir = resptest.Dial(s.t, s.weirAddr)
}

// run checks a command line's exit status, and that its output has each of the texts.
func (s *scene) run(args []string, status int, texts ...string) string {
	s.t.Helper()
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, slices.Concat(os.Environ(), []string{"REDIS_PASSWORD=", "WEIR_USER=", "WEIR_PASSWORD="}, s.env)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(output), text) }) {
		s.t.Fatalf("weir %q: want status %d and %q, got %d:\n%s", args, status, texts, cmd.ProcessState.ExitCode(), output)
	}
	return string(output)
}

func (s *scene) args(command string) []string {
	return append(strings.Fields(command), "redis://"+s.redisAddr, "--weir", "redis://"+s.weirAddr)
}

func (s *scene) succeeds(command string, texts ...string) {
	s.t.Helper()
	s.run(s.args(command), 0, texts...)
}

func (s *scene) fails(command string, texts ...string) {
	s.t.Helper()
	s.run(s.args(command), 1, texts...)
}

// do runs commands that must succeed.
func (s *scene) do(c *resptest.Conn, commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		if reply := c.Do(strings.Fields(command)...); reply.Kind == '-' {
			s.t.Fatalf("%s: %v", command, reply)
		}
	}
}

// fill appends n entries with the IDs 1-0 and up.
func fill(c *resptest.Conn, stream string, n int) {
	var commands []byte
	for i := range n {
		commands = resptest.Encode(commands, "XADD", stream, fmt.Sprint(i+1), "n", fmt.Sprint(i))
	}
	c.SendRaw(string(commands))
	for range n {
		c.Receive()
	}
}

// state lists all that a server tells of its streams, but the fields that are named.
func state(c *resptest.Conn, without []string) (lines []string) {
	var list func(path string, v resptest.Value)
	list = func(path string, v resptest.Value) {
		for i := 0; i < len(v.Items); i += 2 {
			switch name, field := v.Items[i].Text, v.Items[i+1]; {
			case slices.Contains(without, name):
			case name == "groups" || name == "consumers":
				for _, item := range field.Items {
					list(fmt.Sprint(path, " ", item.Get("name")), item)
				}
			case name == "entries" || name == "pending":
				for _, item := range field.Items {
					lines = append(lines, fmt.Sprint(path, " ", name, " ", item))
				}
			default:
				lines = append(lines, fmt.Sprint(path, " ", name, " ", field))
			}
		}
	}
	for _, key := range c.Do("KEYS", "*").Items {
		if c.Do("TYPE", key.Text).Text == "stream" {
			list(key.String(), c.Do("XINFO", "STREAM", key.Text, "FULL", "COUNT", "0"))
			lines = append(lines, fmt.Sprint(key, " expires ", c.Do("PEXPIRETIME", key.Text)))
		}
	}
	slices.Sort(lines)
	return lines
}

// expectEqual leaves out what is derived, and the fields that are named.
func (s *scene) expectEqual(without ...string) {
	s.t.Helper()
	without = append(without, "radix-tree-keys", "radix-tree-nodes", "lag", "recorded-first-entry-id")
	if os.Getenv("WEIR_OTHER_REDIS") != "" {
		without = append(without, "idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked", "iids-added", "iids-duplicates", "nacked-count")
	}
	redis, weir := append(state(s.redis, without), "the end"), append(state(s.weir, without), "the end")
	for i := range min(len(redis), len(weir)) {
		if redis[i] != weir[i] {
			s.t.Fatalf("\nRedis has %.300s\n Weir has %.300s", redis[i], weir[i])
		}
	}
}
