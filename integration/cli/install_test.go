package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestInstalledBinaryServesTheConsoleFromAnEmptyFolder(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	w := &weir{shell: newShell(t)}
	install := exec.Command("go", "install", "./cmd/weir")
	install.Dir = "../.."
	install.Env = append(install.Environ(), "GOBIN="+w.dir)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	w.write("ports.yaml", listeners) // the usual ones may be taken
	w.server = testserver.Start(t, t.TempDir(), w.path("weir"), "serve", "--config", w.path("ports.yaml"))
	w.server.AwaitOutput("weir is ready")
	get := func(path string) string {
		reply, err := http.Get("http://" + w.addr("admin") + "/" + strings.TrimPrefix(path, "/"))
		w.ok(err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		if w.ok(err); reply.StatusCode != http.StatusOK || len(body) == 0 {
			t.Fatalf("%s gave %s", path, reply.Status)
		}
		return string(body)
	}
	page := get("/")
	if !strings.Contains(page, "<title>Weir") {
		t.Fatalf("the console is %s", page)
	}
	for _, file := range regexp.MustCompile(`(?:src|href)="([^"#:]+\.(?:js|css))"`).FindAllStringSubmatch(page, -1) {
		get(file[1])
	}
}

func TestLogFormat(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners, "--log-format", "json")
	w.server.Stop()
	var record struct{ Level, Msg string }
	w.ok(json.Unmarshal([]byte(regexp.MustCompile(`(?m)^.*stopping.*$`).FindString(w.server.Output())), &record))
	if record.Level != "INFO" || record.Msg != "stopping" {
		t.Errorf("the log has %+v", record)
	}
	w.run("serve", "--log-format", "xml").fails("text or json")
}
