// Package clusteradmin tests what an operator, and a Sentinel's client, see of a cluster of real processes.
package clusteradmin

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// prepare returns a cluster that has not been started.
func prepare(t *testing.T, yaml string, adapters ...string) *clustertest.Cluster {
	t.Helper()
	return clustertest.New(t, clustertest.Options{Binary: testserver.Weir(t), YAML: yaml, Adapters: adapters, Direct: true})
}

// weir runs a command beside a node's broker.yaml, and returns all that it printed, with one space for any run of white space.
func weir(n *clustertest.Node, args ...string) (string, error) {
	cmd := exec.Command(n.Binary(), args...)
	cmd.Dir, cmd.Env = n.Dir, append(os.Environ(), "WEIR_URL=", "WEIR_USER=")
	output, err := cmd.CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), err
}

func succeeds(t *testing.T, n *clustertest.Node, line, want string) {
	t.Helper()
	if got, err := weir(n, strings.Fields(line)...); err != nil || !strings.Contains(got, want) {
		t.Fatalf("weir %s: got %q, %v, want %q", line, got, err, want)
	}
}

func fails(t *testing.T, n *clustertest.Node, line, want string) {
	t.Helper()
	if got, err := weir(n, strings.Fields(line)...); err == nil || !strings.Contains(got, want) {
		t.Fatalf("weir %s: got %q, %v, want a failure with %q", line, got, err, want)
	}
}

// caller uses one node's admin listener.
type caller struct {
	t    *testing.T
	base string
	http *http.Client
}

// at takes "user:password@" or "".
func at(t *testing.T, n *clustertest.Node, login string) caller {
	c := caller{t, "http://" + login + n.Addr("admin"), &http.Client{Transport: new(http.Transport)}}
	t.Cleanup(c.http.CloseIdleConnections)
	return c
}

// open takes "METHOD path body", and names of headers, each followed by its value.
func (c caller) open(line string, headers ...string) *http.Response {
	c.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(c.t.Context(), parts[0], c.base+parts[1], strings.NewReader(parts[2]))
	must(c.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	must(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// call returns the status, such as "200 OK", a space, and the body.
func (c caller) call(line string, headers ...string) string {
	c.t.Helper()
	response := c.open(line, headers...)
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.Status + " " + string(body)
}

func (c caller) expect(line string, wants ...string) {
	c.t.Helper()
	expectContains(c.t, c.call(line), wants...)
}

func (c caller) await(line, want string) {
	c.t.Helper()
	testserver.Eventually(c.t, line+" to give "+want, func() bool { return strings.Contains(c.call(line), want) })
}

// role returns a member's, as the node's API gives it, and "" for any other name.
func (c caller) role(name string) string {
	c.t.Helper()
	var view struct{ Members []struct{ Name, Role string } }
	must(c.t, json.NewDecoder(c.open("GET /api/v1/cluster").Body).Decode(&view))
	for _, m := range view.Members {
		if m.Name == name {
			return m.Role
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectContains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("got %.3000q, want it to contain %.200q", text, want)
		}
	}
}
