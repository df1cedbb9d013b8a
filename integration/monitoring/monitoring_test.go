// Package monitoring tests the alert rules and the dashboard in deploy/ with a real Prometheus.
package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const alertsFile = "../../deploy/alerts.yml"

type rule struct {
	Alert, Expr string
	Annotations struct{ Runbook string }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func rules(t *testing.T) []rule {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	return file.Groups[0].Rules
}

func TestEveryAlertHasARunbookSectionAndACase(t *testing.T) {
	runbook, cases := read(t, "../../docs/runbook.md"), read(t, "testdata/alerts_test.yml")
	for _, r := range rules(t) {
		if !strings.Contains(runbook, "\n### "+r.Alert+"\n") || r.Annotations.Runbook != "docs/runbook.md#"+strings.ToLower(r.Alert) {
			t.Errorf("%s does not lead to a section of the runbook", r.Alert)
		}
		if !strings.Contains(cases, `alertname="`+r.Alert+`"`) {
			t.Errorf("no case makes %s fire", r.Alert)
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool := testserver.Program(t, "promtool")
	for _, args := range [][]string{{"check", "rules", alertsFile}, {"test", "rules", "testdata/alerts_test.yml"}} {
		if output, err := exec.Command(promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, output)
		}
	}
}

// startPrometheus scrapes a cluster that has a group and a bridge, as a monitor. It returns Prometheus's address.
func startPrometheus(t *testing.T) string {
	program, dir, addr := testserver.Program(t, "prometheus"), t.TempDir(), testserver.FreeAddr(t)
	c := clustertest.New(t, clustertest.Options{Binary: testserver.Weir(t), Adapters: []string{"admin"}, Direct: true, YAML: `
streams: {orders: {groups: {billing: {}}}}
users: [{name: ops, password: a long password, admin: true}, {name: prometheus, password: another password, monitor: true}]
`})
	c.Bridges = []string{`{type: mqtt-bridge, name: plant, url: "tcp://` + testserver.StartMosquitto(t).Addr + `", in: [{topic: a, stream: a}]}`}
	c.StartAll()
	client := resptest.Dial(t, c.Leader().Addr("resp"))
	client.Do("AUTH", "ops", "a long password")
	client.Expect("XADD orders 1-1 item tea", `"1-1"`)

	var targets []string
	for _, n := range c.Nodes {
		targets = append(targets, `"`+n.Addr("admin")+`"`)
	}
	alerts, err := filepath.Abs(alertsFile)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: weir, basic_auth: {username: prometheus, password: another password}, static_configs: [{targets: [%s]}]}
`, alerts, strings.Join(targets, ", ")), 0o600))
	testserver.Start(t, dir, program, "--web.listen-address", addr, "--config.file", "prometheus.yml", "--storage.tsdb.path", "data").AwaitOutput("Server is ready")
	return addr
}

// awaitSeries fails unless a query is valid, and comes to have a result.
func awaitSeries(t *testing.T, prometheus, query string) {
	t.Helper()
	testserver.Eventually(t, "a result of "+query, func() bool {
		response, err := http.PostForm("http://"+prometheus+"/api/v1/query", url.Values{"query": {query}})
		must(t, err)
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []any }
		}
		if must(t, json.NewDecoder(response.Body).Decode(&answer)); answer.Error != "" {
			t.Fatalf("%s: %s", query, answer.Error)
		}
		return len(answer.Data.Result) > 0
	})
}

func TestQueriesFindWeirsMetrics(t *testing.T) {
	t.Parallel()
	prometheus := startPrometheus(t)
	awaitSeries(t, prometheus, `count(up{job="weir"} == 1) == 3`)
	for _, r := range rules(t) {
		for _, metric := range regexp.MustCompile(`weir_\w+`).FindAllString(r.Expr, -1) {
			awaitSeries(t, prometheus, metric)
		}
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, "../../deploy/grafana.json")), &dashboard))
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			withLabel := regexp.MustCompile(`^label_values\((\w+)\{?(.*?)\}?, (\w+)\)$`).ReplaceAllString(variable.Query, `$1{$3!="", $2}`)
			queries = append(queries, withLabel)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) < len(dashboard.Panels) {
		t.Fatalf("found only %d queries", len(queries))
	}
	chosen := strings.NewReplacer("$instance", ".*", "$stream", "orders", "$group", "billing", "$__rate_interval", "1m")
	for _, query := range queries {
		awaitSeries(t, prometheus, chosen.Replace(query))
	}
}
