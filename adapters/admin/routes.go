package admin

import (
	"net/url"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core/settings"
)

// route is one operation of openapi.yaml.
type route struct {
	method, path string
	// needs refuses a user before the body is read. The request's Tx then checks each operation again. needs is nil
	// for a route that takes no login and does not use the broker.
	needs func(*request) error
	// keys are those of the query for a GET, and otherwise of the JSON body.
	keys []string
	// run returns what to send as JSON, or nil if it has answered.
	run   func(*request) (any, error)
	place place
}

const (
	api        = "/api/v1"
	streamPath = api + "/streams/{stream}"
	groupPath  = streamPath + "/groups/{group}"
)

var routes = []route{
	{"GET", "/healthz", nil, nil, (*request).health, here},
	{"GET", "/readyz", nil, nil, (*request).readiness, here},
	{"GET", "/metrics", anAdmin, nil, (*request).metrics, here},
	{"GET", api + "/openapi.yaml", anyUser, nil, (*request).openAPI, here},
	{"GET", api + "/whoami", anyUser, nil, (*request).whoami, leaderFirst},
	{"GET", api + "/status", anAdmin, nil, (*request).status, onLeader},
	{"GET", api + "/bridges", anAdmin, nil, (*request).listBridges, onLeader},
	{"GET", api + "/backup", anAdmin, nil, (*request).backup, onLeader},
	{"GET", api + "/dead-letters", anyUser, nil, (*request).listDeadLetters, onLeader},
	{"GET", api + "/streams", anyUser, []string{"match", "after", "limit"}, (*request).listStreams, onLeader},

	{"GET", api + "/cluster", anAdmin, nil, (*request).describeCluster, leaderFirst},
	{"POST", api + "/cluster/add", anAdmin, []string{"name", "address"}, (*request).addNode, onLeader},
	{"POST", api + "/cluster/remove", anAdmin, []string{"name"}, (*request).removeNode, onLeader},
	{"POST", api + "/cluster/transfer", anAdmin, []string{"name"}, (*request).transfer, onLeader},

	{"GET", streamPath, right(broker.Describe), nil, (*request).describeStream, onLeader},
	{"DELETE", streamPath, right(broker.Manage), nil, (*request).deleteStream, onLeader},
	{"PATCH", streamPath + "/retention", right(broker.Manage), keysOf(settings.Retention), (*request).setRetention, onLeader},
	{"GET", streamPath + "/entries", right(broker.Read), []string{"start", "end", "count", "reverse"}, (*request).readRange, onLeader},
	{"POST", streamPath + "/entries", right(broker.Write), []string{"fields", "id", "delay", "producer", "key", "entries"}, (*request).publish, onLeader},
	{"GET", streamPath + "/tail", right(broker.Read), []string{"after"}, (*request).tail, onLeader},
	{"POST", streamPath + "/redrive", right(broker.Manage), []string{"start", "end", "count"}, (*request).redrive, onLeader},
	{"GET", streamPath + "/groups", right(broker.Describe), []string{"after", "limit"}, (*request).listGroups, onLeader},

	{"GET", groupPath, right(broker.Describe), nil, (*request).describeGroup, onLeader},
	{"PUT", groupPath, right(broker.Consume), []string{"start"}, (*request).createGroup, onLeader},
	{"DELETE", groupPath, right(broker.Manage), nil, (*request).deleteGroup, onLeader},
	{"PATCH", groupPath + "/policy", right(broker.Manage), keysOf(settings.Policy), (*request).setPolicy, onLeader},
	{"GET", groupPath + "/pending", right(broker.Describe), []string{"start", "count", "consumer"}, (*request).listPending, onLeader},
	{"POST", groupPath + "/fetch", right(broker.Consume), []string{"consumer", "count", "wait"}, (*request).fetch, onLeader},
	{"POST", groupPath + "/ack", right(broker.Consume), []string{"ids"}, (*request).ack, onLeader},
	{"POST", groupPath + "/nack", right(broker.Consume), []string{"consumer", "ids", "delay"}, (*request).nack, onLeader},
	{"POST", groupPath + "/term", right(broker.Consume), []string{"consumer", "ids", "reason"}, (*request).term, onLeader},
}

// consoleRoute takes every path that no other route has. It needs a login, so that a browser asks for one.
var consoleRoute = route{"GET", "/", anyUser, nil, (*request).console, here}

func anyUser(r *request) error { return r.user.MayEnter() }
func anAdmin(r *request) error { return r.user.MayAdminister() }

func right(to broker.Right) func(*request) error {
	return func(r *request) error { return r.user.May(to, r.stream) }
}

// match takes a path as it was sent, since a name may be "..", or have slashes.
func (rt *route) match(path string) (stream, group string, ok bool) {
	more := true
	for want := range strings.SplitSeq(rt.path, "/") {
		if !more {
			return "", "", false
		}
		var segment string
		var err error
		segment, path, more = strings.Cut(path, "/")
		switch {
		case want == "{stream}":
			stream, err = url.PathUnescape(segment)
		case want == "{group}":
			group, err = url.PathUnescape(segment)
		case want != segment:
			return "", "", false
		}
		if err != nil {
			return "", "", false
		}
	}
	return stream, group, !more
}
