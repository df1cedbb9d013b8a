package cli

import (
	"fmt"
	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const respOnly = "adapters: [{type: resp, listen: \"127.0.0.1:0\"}]\n"

func admins(names ...string) string {
	yaml := "users:\n"
	for _, name := range names {
		yaml += fmt.Sprintf("  - {name: %s, password: secret, admin: true}\n", name)
	}
	return yaml
}

func (w *weir) logsIn(name string) bool { return w.dial().Do("AUTH", name, "secret").Text == "OK" }

func TestReloadReturnsTheVerdict(t *testing.T) {
	t.Parallel()
	w := &weir{shell: newShell(t)}
	w.dir = w.path(strings.Repeat("long", 50)) // too long for a socket's path
	w.ok(os.Mkdir(w.dir, 0o700))
	w.write("broker.yaml", respOnly+admins("kept", "fired"))
	w.server = testserver.Start(t, w.dir, w.binary(), "serve")
	w.server.AwaitOutput("weir is ready")

	for yaml, reason := range map[string]string{
		respOnly + admins("kept") + "snyc: 1s": "broker.yaml:4: snyc", "users: [": "broker.yaml:1", "": "is empty",
	} {
		w.write("broker.yaml", yaml)
		w.run("reload").fails("has not reloaded", reason)
	}
	w.ok(os.Remove(w.path("broker.yaml")))
	w.run("reload").fails("has not reloaded", "no such file")
	if !w.logsIn("fired") {
		t.Fatal("a refused reload has removed a user")
	}

	w.write("broker.yaml", respOnly+admins("kept")+"data_dir: elsewhere\nstreams: {orders: {retention: {max_entries: 5}}}")
	elsewhere := newShell(t).with("WEIR_USER=kept", "WEIR_URL=http://"+testserver.FreeAddr(t))
	w.ok(os.Symlink(w.dir, elsewhere.path("link")))
	out := elsewhere.run("reload", "--config", "link/broker.yaml").prints(fmt.Sprintf(`Process %d has reloaded \S+/broker.yaml\..*take a restart keys=data_dir.*`, w.server.Pid()))
	if w.logsIn("fired") || !w.logsIn("kept") || !strings.Contains(out, "orders") {
		t.Fatal("the users are not the file's, or the stream is not named:", out)
	}
	w.ok(filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !entry.Type().IsRegular() {
			t.Errorf("%s cannot be copied", path)
		}
		return err
	}))
	w.server.Kill()
	w.run("reload").fails("nothing was reloaded", `reads "broker.yaml"`)
}

func TestReloadFailsForWhatOnlyTheBrokerCanRefuse(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "adapters: [{type: admin, listen: \"0.0.0.0:0\"}]\n"+admins("kept"))
	w.write("broker.yaml", listeners)
	w.run("check").prints(".* is valid.*")
	w.run("reload", "--config", "broker.yaml").fails("has not reloaded", "anyone who can reach")
}

func TestReloadReachesTheNamedNodeOfACluster(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	c := clustertest.Start(t, clustertest.Options{Binary: s.binary(), Adapters: []string{"admin"}, Direct: true})
	leader := c.Leader()
	node := c.Others(leader)[0]
	file, url := filepath.Join(node.Dir, "broker.yaml"), "http://"+node.Addr("admin")
	reloaded := fmt.Sprintf(`Process %d has reloaded \S+`, node.Pid())
	s.with("WEIR_URL=http://"+leader.Addr("admin")).run("reload", "--config", file).prints(reloaded)
	s.run("reload", "--url", url, "--user", "ops").prints(reloaded)
	s.run("reload", "--url", url, "--config", file).prints(reloaded)
	s.with("WEIR_URL="+strings.Replace(url, "127.0.0.1", "localhost", 1)).run("reload", "--json").prints(fmt.Sprintf(`{.*"log":\[\],"pid":%d}`, node.Pid()))
	s.run("reload", "--url", leader.Addr("admin"), "--config", file).fails("nothing was reloaded")
	s.run("reload", "--url", testserver.FreeAddr(t)).fails("nothing was reloaded", "on the broker's machine")
	if strings.Contains(leader.Output(), "reloaded") {
		t.Fatal("the leader has reloaded")
	}
}

func TestReloadGoesByTheFileThatTheBrokerReads(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, release := range []string{"first", "second"} {
		s.ok(os.Mkdir(s.path(release), 0o700))
		s.write(release+"/broker.yaml", respOnly)
	}
	s.ok(os.Symlink("first", s.path("current")))
	serve := s.with("PWD=" + s.path("current")).command("serve")
	serve.Dir = s.path("current")
	wait := s.start(serve)
	testserver.Eventually(t, "the broker to start", func() bool { return len(s.glob("first/data/LOCK")) > 0 })
	s.run("reload", "--config", "current/broker.yaml").prints(`Process \d+ has reloaded \S+`)

	s.ok(os.Remove(s.path("current")))
	s.ok(os.Symlink("second", s.path("current")))
	s.run("reload", "--config", "current/broker.yaml").fails("nothing was reloaded", "first/broker.yaml")
	s.run("reload", "--config", "first/broker.yaml").prints(`Process \d+ has reloaded \S+/first/broker.yaml\.`)
	s.ok(serve.Process.Signal(syscall.SIGTERM))
	wait()
}
