package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// folderWith returns a new folder that has a broker.yaml.
func folderWith(t testing.TB, yaml string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "broker.yaml"), []byte(yaml), 0o600))
	return dir
}

// expectRefusal runs weir in dir, and expects it to fail with a message that has all the parts.
func expectRefusal(t *testing.T, dir string, args []string, parts ...string) {
	t.Helper()
	output, code := program{dir: dir}.run(t, testserver.Weir(t), args...)
	expectContains(t, output, parts...)
	expectEqual(t, "the exit code", code, 1)
}

func TestCheckAccepts(t *testing.T) {
	for name, yaml := range map[string]string{
		"an empty file":           "",
		"a file saved on Windows": "\ufeffdata_dir: .\\data\r\nstreams:\r\n  orders:\r\n    subjects: [orders.>]\r\n",
		"days":                    "sync: 7d",
		"a word in another case":  "sync: Always",
		"a decimal size":          "limits: {max_entry_size: 10MB}",
		"a size with a space":     "limits: {max_entry_size: 10 mib}",
		"gigabytes":               "limits: {max_entry_size: 0.1GB}",
		"an open listener":        "adapters: [{type: resp, listen: \"0.0.0.0:6380\", allow_anonymous: true}]",
		"open listeners":          "allow_anonymous: true\nadapters: [{type: websocket, listen: \":8081\"}]",
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderWith(t, yaml)
			expectContains(t, program{dir: dir}.succeed(t, testserver.Weir(t), "check"), "broker.yaml is valid")
			files, err := os.ReadDir(dir)
			must(t, err)
			expectEqual(t, "the number of files afterwards", len(files), 1)
		})
	}
}

func TestCheckRefuses(t *testing.T) {
	for _, test := range []struct {
		name, yaml string
		want       []string
	}{
		{"a misspelt key", "data_dir: d\nsnyc: always", []string{"broker.yaml:2: snyc", `did you mean "sync"`}},
		{"the same on Windows", "\ufeffdata_dir: d\r\n\r\nsnyc: always\r\n", []string{"broker.yaml:3: snyc"}},
		{"a key for a feature that it lacks", "partitions: 3", []string{"broker.yaml:1: partitions", "expected one of"}},
		{"half a cluster", "cluster: {node: a}", []string{"broker.yaml:1: cluster.secret", "broker.yaml:1: cluster.peers"}},
		{"a negative wait", "streams:\n  s:\n    groups:\n      g: {ack_wait: -30s}", []string{"broker.yaml:4", "ack_wait", "not negative"}},
		{"a dead-letter loop", "streams:\n  s:\n    groups:\n      g: {dead_letter: s}", []string{"broker.yaml:4", "dead_letter", `loop: "s" to "s"`}},
		{"an adapter's unknown key", "adapters:\n  - type: resp\n    port: 6379", []string{"broker.yaml:3", "port", "listen"}},
		{"an unknown adapter", "adapters:\n  - type: kafka", []string{"broker.yaml:2", `"kafka"`, "resp, websocket"}},
		{"a bad value", "\nsync: sometimes", []string{"broker.yaml:2: sync", "expected always or a duration", `"sometimes"`}},
		{"a size that it reads but is too large", "limits: {max_entry_size: 10GB}", []string{"broker.yaml:1", "from 1KiB to 256MiB"}},
		{"the same with a space", "limits: {max_entry_size: 10 gib}", []string{"broker.yaml:1", "from 1KiB to 256MiB"}},
		{"two mistakes at once", "sync: 7\nlimits: {max_connections: many}", []string{"broker.yaml:1: sync", "broker.yaml:2: limits.max_connections"}},
		{"RESP beyond loopback", "adapters:\n  - {type: resp, listen: \"0.0.0.0:6380\"}", []string{"broker.yaml:2", "0.0.0.0:6380", "allow_anonymous"}},
		{"WebSocket beyond loopback", "adapters:\n  - {type: websocket, listen: \":8081\"}", []string{"broker.yaml:2", "allow_anonymous"}},
	} {
		t.Run(test.name, func(t *testing.T) { expectRefusal(t, folderWith(t, test.yaml), []string{"check"}, test.want...) })
	}
}

func TestCheckTakesAFileName(t *testing.T) {
	file := filepath.Join(folderWith(t, "streams: {a: , b: }\n"+respOnly), "broker.yaml")
	for _, args := range [][]string{{"check", file}, {"check", "--config", file}} {
		expectContains(t, program{dir: t.TempDir()}.succeed(t, testserver.Weir(t), args...), file+" is valid", "2 declared streams")
	}
	expectRefusal(t, t.TempDir(), []string{"check"}, "broker.yaml", "no such file")
	expectRefusal(t, t.TempDir(), []string{"check", "other.yaml"}, "other.yaml", "no such file")
}

func TestCheckAcceptsTheShippedFile(t *testing.T) {
	yaml, err := os.ReadFile("../broker.yaml")
	must(t, err)
	expectContains(t, program{dir: folderWith(t, string(yaml))}.succeed(t, testserver.Weir(t), "check"), "broker.yaml is valid")
}

func TestCheckAcceptsTheDocumentedExamples(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md") // the pattern is well formed
	variables := strings.NewReplacer("/etc/mosquitto/passwd", os.DevNull, "${N}", "1", "${BILLING_PASSWORD}", "secret", "${MONITOR_PASSWORD}", "secret")
	yamlBlock, examples := regexp.MustCompile("(?ms)^```yaml\r?\n(.*?)^```"), 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			examples++
			if output, code := (program{dir: folderWith(t, variables.Replace(block[1]))}).run(t, testserver.Weir(t), "check"); code != 0 {
				t.Errorf("%s has the example\n%s%s", page, block[1], output)
			}
		}
	}
	if examples == 0 {
		t.Fatal("no page has a YAML example")
	}
}
