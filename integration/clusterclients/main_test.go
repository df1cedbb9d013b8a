// Package clusterclients tests what the clients of each protocol see of a cluster.
package clusterclients

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// prepare returns a cluster that has not been started. Its tests run one at a time, since
// their connections would not outlast an election that a busy machine had caused.
func prepare(t *testing.T, yaml string, adapters ...string) *clustertest.Cluster {
	t.Helper()
	return clustertest.New(t, clustertest.Options{Binary: testserver.Weir(t), YAML: yaml, Adapters: adapters, Direct: true})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectContains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("got %q, want it to contain %q", text, want)
	}
}

var api = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// transfer asks the leader to hand over, and reports whether it has agreed to.
func transfer(leader, to *clustertest.Node) bool {
	response, err := api.Post("http://"+leader.Addr("admin")+"/api/v1/cluster/transfer", "application/json", strings.NewReader(`{"name":"`+to.Name+`"}`))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusMultipleChoices
}

// get returns a page of the admin API, once the node serves it.
func get(t *testing.T, n *clustertest.Node, path string) (body string) {
	t.Helper()
	testserver.Eventually(t, "node "+n.Name+" to serve "+path, func() bool {
		response, err := api.Get("http://" + n.Addr("admin") + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		body = string(text)
		return err == nil && response.StatusCode == http.StatusOK
	})
	return body
}
