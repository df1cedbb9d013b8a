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
	// for a route that is open to anybody, and runs on the node that was called.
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
	{"GET", "/metrics", aMonitor, nil, (*request).metrics, here},
	{"GET", jszPath, anyUser, keys("acc accounts streams consumers config"), (*request).jsz, onLeader},
	{"GET", api + "/openapi.yaml", anyUser, nil, (*request).openAPI, here},
	{"GET", api + "/whoami", anyUser, nil, (*request).whoami, leaderFirst},
	{"GET", api + "/status", aMonitor, nil, (*request).status, onLeader},
	{"GET", api + "/bridges", aMonitor, nil, (*request).listBridges, onLeader},
	{"GET", api + "/backup", anAdmin, nil, (*request).backup, onLeader},
	{"GET", api + "/dead-letters", anyUser, nil, (*request).listDeadLetters, onLeader},
	{"GET", api + "/streams", anyUser, keys("match ignore_case contains after sort desc offset limit"), (*request).listStreams, onLeader},
	{"GET", api + "/groups", anyUser, keys("contains sort desc offset limit"), (*request).listAllGroups, onLeader},
	{"GET", api + "/diagnosis", anyUser, keys("stream group limit"), (*request).diagnose, leaderFirst},
	{"GET", api + "/history", anyUser, keys("stream group"), (*request).history, onLeader},
	{"POST", api + "/session", nil, keys("user password"), (*request).startSession, here},
	{"DELETE", api + "/session", anyUser, nil, (*request).endSession, leaderFirst},

	{"GET", api + "/cluster", aMonitor, nil, (*request).describeCluster, leaderFirst},
	{"POST", api + "/cluster/add", anAdmin, keys("name address"), (*request).addNode, onLeader},
	{"POST", api + "/cluster/remove", anAdmin, keys("name"), (*request).removeNode, onLeader},
	{"POST", api + "/cluster/transfer", anAdmin, keys("name"), (*request).transfer, onLeader},

	{"GET", streamPath, right(broker.Describe), nil, (*request).describeStream, onLeader},
	{"PUT", streamPath, right(broker.Write), keys("subjects", keysOf(settings.Retention)...), (*request).createStream, onLeader},
	{"PATCH", streamPath, right(broker.Manage), keys("subjects dry_run", keysOf(settings.Retention)...), (*request).editStream, onLeader},
	{"DELETE", streamPath, right(broker.Manage), keys("dry_run"), (*request).deleteStream, onLeader},
	{"POST", streamPath + "/trim", right(broker.Manage), keys("max_len before through dry_run"), (*request).trim, onLeader},
	{"POST", streamPath + "/purge", right(broker.Manage), keys("through delayed_through dry_run"), (*request).purge, onLeader},
	{"PATCH", streamPath + "/retention", right(broker.Manage), keysOf(settings.Retention), (*request).editStream, onLeader},
	{"GET", streamPath + "/entries", right(broker.Read), keys("start end count reverse"), (*request).readRange, onLeader},
	{"POST", streamPath + "/entries", right(broker.Write), keys("fields id delay producer key entries"), (*request).publish, onLeader},
	{"GET", streamPath + "/tail", right(broker.Read), keys("after number for"), (*request).tail, onLeader},
	{"GET", streamPath + "/find", right(broker.Read), keys("field value text since until count for"), (*request).find, onLeader},
	{"POST", streamPath + "/redrive", right(broker.Manage), keys("start end count"), (*request).redrive, onLeader},
	{"GET", streamPath + "/groups", right(broker.Describe), keys("after limit"), (*request).listGroups, onLeader},

	{"GET", groupPath, right(broker.Describe), nil, (*request).describeGroup, onLeader},
	{"PUT", groupPath, right(broker.Consume), keys("start filter", keysOf(settings.Policy)...), (*request).createGroup, onLeader},
	{"DELETE", groupPath, right(broker.Manage), keys("dry_run"), (*request).deleteGroup, onLeader},
	{"POST", groupPath + "/pause", right(broker.Manage), nil, (*request).pause, onLeader},
	{"POST", groupPath + "/resume", right(broker.Manage), nil, (*request).resume, onLeader},
	{"POST", groupPath + "/seek", right(broker.Manage), keys("to after max_skipped dry_run"), (*request).seek, onLeader},
	{"POST", groupPath + "/give-up", right(broker.Manage), keys("ids reason dry_run"), (*request).giveUp, onLeader},
	{"POST", groupPath + "/skip", right(broker.Manage), keys("ids dry_run"), (*request).skip, onLeader},
	{"POST", groupPath + "/remove-consumer", right(broker.Manage), keys("consumer dry_run"), (*request).removeConsumer, onLeader},
	{"PATCH", groupPath + "/policy", right(broker.Manage), keysOf(settings.Policy), (*request).setPolicy, onLeader},
	{"GET", groupPath + "/pending", right(broker.Describe), keys("start end count consumer"), (*request).listPending, onLeader},
	{"POST", groupPath + "/fetch", right(broker.Consume), keys("consumer count wait"), (*request).fetch, onLeader},
	{"POST", groupPath + "/ack", right(broker.Consume), keys("ids"), (*request).ack, onLeader},
	{"POST", groupPath + "/nack", right(broker.Consume), keys("consumer ids delay"), (*request).nack, onLeader},
	{"POST", groupPath + "/term", right(broker.Consume), keys("consumer ids reason"), (*request).term, onLeader},
}

// consoleRoute takes every path that no other route has.
var consoleRoute = route{"GET", "/", nil, nil, (*request).console, here}

func anyUser(r *request) error  { return r.user.MayEnter() }
func aMonitor(r *request) error { return r.user.MayMonitor() }
func anAdmin(r *request) error  { return r.user.MayAdminister() }

func keys(words string, more ...string) []string { return append(strings.Fields(words), more...) }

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
