package admin

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
)

const withUsers = plain + `
streams:
  jobs: {groups: {workers: {}}}
  other: {groups: {g: {dead_letter: shared-dead}}}
  secret: {groups: {g: {dead_letter: secret-dead}}}
users:
  - {name: admin, password: pw, admin: true}
  - {name: outsider, password: pw, streams: {manage: [other, shared-dead]}}
  - {name: reader, password: pw, streams: {read: [jobs, secret-dead]}}
  - {name: consumer, password: pw, streams: {consume: [jobs]}}
  - {name: writer, password: pw, streams: {write: [jobs]}, subjects: {write: [mine.>]}}
  - {name: manager, password: pw, streams: {manage: [jobs]}}
  - {name: monitor, password: pw, monitor: true}
`

// holders are the users of withUsers who meet each of openapi.yaml's x-needs, for the stream jobs.
var holders = map[string][]string{
	"login":    {"admin", "outsider", "reader", "consumer", "writer", "manager", "monitor"},
	"describe": {"admin", "reader", "consumer", "manager"},
	"read":     {"admin", "reader", "manager"},
	"consume":  {"admin", "consumer", "manager"},
	"write":    {"admin", "writer", "manager"},
	"manage":   {"admin", "manager"},
	"monitor":  {"admin", "monitor"},
	"admin":    {"admin"},
}

var accessTable = map[string]struct{ needs, body string }{
	"GET /healthz":                           {},
	"GET /readyz":                            {},
	"GET /":                                  {},
	"GET /metrics":                           {needs: "monitor"},
	"GET /jsz":                               {needs: "login"},
	"GET /api/v1/openapi.yaml":               {needs: "login"},
	"GET /api/v1/whoami":                     {needs: "login"},
	"GET /api/v1/status":                     {needs: "monitor"},
	"GET /api/v1/bridges":                    {needs: "monitor"},
	"GET /api/v1/backup":                     {needs: "admin"},
	"GET /api/v1/dead-letters":               {needs: "login"},
	"GET /api/v1/cluster":                    {needs: "monitor"},
	"POST /api/v1/cluster/add":               {"admin", `{"name":"n4","address":"127.0.0.1:1"}`},
	"POST /api/v1/cluster/remove":            {"admin", `{"name":"n4"}`},
	"POST /api/v1/cluster/transfer":          {needs: "admin"},
	"GET /api/v1/streams":                    {needs: "login"},
	"GET /api/v1/groups":                     {needs: "login"},
	"GET /api/v1/diagnosis":                  {needs: "login"},
	"GET /api/v1/history":                    {needs: "monitor"},
	"POST /api/v1/session":                   {body: `{"user":"reader","password":"pw"}`},
	"DELETE /api/v1/session":                 {needs: "login"},
	"GET " + streamPath:                      {needs: "describe"},
	"PUT " + streamPath:                      {needs: "write"},
	"PATCH " + streamPath:                    {"manage", `{"max_entries":100}`},
	"POST " + streamPath + "/trim":           {"manage", `{"max_len":100}`},
	"POST " + streamPath + "/purge":          {needs: "manage"},
	"GET " + streamPath + "/find":            {"read", "?text=a"},
	"POST " + groupPath + "/pause":           {needs: "manage"},
	"POST " + groupPath + "/resume":          {needs: "manage"},
	"POST " + groupPath + "/seek":            {"manage", `{"to":"beginning"}`},
	"POST " + groupPath + "/give-up":         {"manage", `{"ids":["1-0"]}`},
	"POST " + groupPath + "/skip":            {"manage", `{"ids":["1-0"]}`},
	"POST " + groupPath + "/remove-consumer": {"manage", `{"consumer":"http","dry_run":true}`},
	"DELETE " + streamPath:                   {needs: "manage"},
	"PATCH " + streamPath + "/retention":     {"manage", `{"max_entries":100}`},
	"GET " + streamPath + "/entries":         {needs: "read"},
	"POST " + streamPath + "/entries":        {"write", `{"fields":{"n":1}}`},
	"GET " + streamPath + "/tail":            {needs: "read"},
	"POST " + streamPath + "/redrive":        {needs: "manage"},
	"GET " + streamPath + "/groups":          {needs: "describe"},
	"GET " + groupPath:                       {needs: "describe"},
	"PUT " + groupPath:                       {needs: "consume"},
	"DELETE " + groupPath:                    {needs: "manage"},
	"PATCH " + groupPath + "/policy":         {"manage", `{"max_pending":100}`},
	"GET " + groupPath + "/pending":          {needs: "describe"},
	"POST " + groupPath + "/fetch":           {needs: "consume"},
	"POST " + groupPath + "/ack":             {"consume", `{"ids":["1-0"]}`},
	"POST " + groupPath + "/nack":            {"consume", `{"ids":["1-0"]}`},
	"POST " + groupPath + "/term":            {"consume", `{"ids":["1-0"]}`},
}

func TestEveryRouteChecksAccess(t *testing.T) {
	c := start(t, withUsers)
	equal(t, len(accessTable), len(routes)+1)
	for _, route := range append(slices.Clone(routes), consoleRoute) {
		key := route.method + " " + route.path
		row, listed := accessTable[key]
		if !listed {
			t.Errorf("%s is missing from the table", key)
		}
		line := strings.NewReplacer("{stream}", "jobs", "{group}", "workers", " ?", "?").Replace(key + " " + row.body)
		if row.needs == "" {
			equal(t, c.open(line).StatusCode, http.StatusOK)
			continue
		}
		if route.path == jszPath { // its errors are plain text
			equal(t, c.open(line).StatusCode, http.StatusUnauthorized)
		} else {
			c.refused(line, http.StatusUnauthorized, codeNoAuth)
		}
		for _, user := range holders["login"] {
			if !slices.Contains(holders[row.needs], user) {
				c.as(user).refused(line, http.StatusForbidden, codeNoPerm)
			} else if strings.HasPrefix(route.path, api+"/cluster") {
				c.as(user).refused(line, http.StatusNotFound, codeNoCluster)
			} else if strings.HasSuffix(route.path, "/remove-consumer") {
				c.as(user).refused(line, http.StatusNotFound, codeNoConsumer)
			} else if response := c.as(user).open(line); response.StatusCode != http.StatusOK {
				t.Errorf("%s as %s: got %s", key, user, response.Status)
			}
		}
	}
}

func TestALoginLastsOneRequest(t *testing.T) {
	c := start(t, withUsers)
	for range 2 {
		c.as("admin").expect("GET /api/v1/whoami", `{"user":"admin","admin":true}`)
		c.as("reader").expect("GET /api/v1/whoami", `{"user":"reader","admin":false}`)
		equal(t, c.b.Activity().FailedLogins, int64(0))
	}
	c.refused("GET /api/v1/whoami", http.StatusUnauthorized, codeNoAuth)
	c.as("admin").expect("GET /api/v1/whoami", `{}`)
	c.with("Authorization", "Bearer pw").refused("GET /api/v1/whoami", http.StatusUnauthorized, codeNoAuth)
	c.as("admin").expect("GET /api/v1/whoami", `{}`)
	c.login("admin", "wrong").refused("GET /api/v1/whoami", http.StatusUnauthorized, codeBadLogin)
	equal(t, c.open("GET /metrics").Header.Get("WWW-Authenticate"), `Basic realm="Weir", charset="UTF-8"`)
	equal(t, c.open("GET /healthz").Close, true) // else the broker would drop it, with a warning
}

func TestALoginLiftsTheLimitOnInput(t *testing.T) {
	c, line := start(t, withUsers), "POST "+jobs+`/entries {"fields":{"n":"`+strings.Repeat("x", 200<<10)+`"}}`
	c.as("writer").expect(line, `{}`)
	c.refused(line, http.StatusUnauthorized, codeNoAuth)
}

func TestListingsShowOnlyWhatTheUserMaySee(t *testing.T) {
	c := start(t, withUsers)
	c.as("writer").expect("GET /api/v1/streams?limit=1", `{"streams":[{"name":"jobs","length":null,"lag":null}],"next":null}`)
	c.as("outsider").expect("GET /api/v1/streams", `{"streams":[{"name":"other","length":0}]}`)
	c.as("outsider").expect("GET /api/v1/dead-letters", `{"streams":[{"name":"shared-dead","from":[{"stream":"other","group":"g"}]}]}`)
	c.as("reader").expect("GET /api/v1/dead-letters", `{"streams":[{"name":"secret-dead","from":[]}]}`)
	c.as("reader").refused("GET /api/v1/streams/missing", http.StatusForbidden, codeNoPerm)
}

func TestRightsCoverWhereEntriesGo(t *testing.T) {
	c := start(t, withUsers)
	c.as("writer").expect("POST "+jobs+`/entries {"fields":{"_subject":"mine.a"}}`, `{}`)
	for _, body := range []string{
		`{"fields":{"_subject":"theirs"}}`, `{"fields":{"_subject":"theirs"},"delay":1}`,
		`{"entries":[{"fields":{"n":1}},{"fields":["_subject","mine.a","_subject","theirs"]}]}`,
	} {
		c.as("writer").refused("POST "+jobs+"/entries "+body, http.StatusForbidden, codeNoPerm)
	}
	c.as("manager").refused("PATCH "+workers+`/policy {"dead_letter":"secret"}`, http.StatusForbidden, codeNoPerm)
	c.as("manager").expect("GET "+jobs, `{"length":1,"delayed":0}`)

	forged := `{"n":1,"_origin_stream":"secret","_origin_group":"g","_origin_id":"1-0","_deliveries":1,"_reason":"x"}`
	c.as("manager").refused("POST "+jobs+`/entries {"fields":`+forged+`}`, http.StatusForbidden, codeNoPerm)
	c.as("admin").expect("POST "+jobs+`/entries {"fields":`+forged+`}`, `{}`)
	c.as("admin").expect("POST "+jobs+"/redrive", `{"count":0,"skipped":2}`) // that group's dead letters go elsewhere
	c.as("admin").expect(`PATCH /api/v1/streams/secret/groups/g/policy {"dead_letter":"jobs"}`, `{}`)
	c.as("manager").expect("POST "+jobs+"/redrive", `{"count":0,"skipped":2}`)
	c.as("admin").expect("POST "+jobs+"/redrive", `{"count":1,"skipped":1}`)
}

func TestAReloadEndsWhatAUserMayNoLongerDo(t *testing.T) {
	c := start(t, withUsers)
	tail, fetched := c.as("reader").open("GET "+jobs+"/tail"), make(chan error, 1)
	go func() {
		_, err := c.as("consumer").try(t.Context(), "POST "+workers+`/fetch {"wait":"1m"}`)
		fetched <- err
	}()
	c.untilWaiting()
	must(t, c.b.Reload(t.Context(), parse(t, strings.NewReplacer("read: [jobs", "read: [x", "consume: [jobs", "consume: [x").Replace(withUsers))))
	if _, err := io.ReadAll(tail.Body); err == nil || <-fetched == nil {
		t.Error("a request outlived its right")
	}
}

// untilWaiting returns once a fetch has made its consumer in the group workers.
func (c client) untilWaiting() {
	c.b.Until("jobs", func(tx *broker.Tx) bool {
		g, _ := tx.Group("jobs", "workers")
		return g.Consumers > 0
	})
}

func TestAMonitorSeesEveryCountAndNoListing(t *testing.T) {
	c := start(t, withUsers)
	c.as("admin").add("1-0")
	c = c.as("monitor")
	c.expect("GET /api/v1/whoami", `{"admin":false,"monitor":true,"may_create":false}`)
	c.expect("GET /api/v1/status", `{"streams":3,"totals":{"appended":1}}`)
	if _, metrics := c.call("GET /metrics"); !strings.Contains(metrics, `stream="secret"`) {
		t.Error("the metrics lack a stream")
	}
	c.expect("GET /api/v1/streams", `{"streams":[]}`)
	c.expect("GET /api/v1/groups", `{"groups":[]}`)
	c.expect("GET /api/v1/dead-letters", `{"streams":[]}`)
}

func TestAnOverlapNamesOnlyAStreamThatTheUserMayList(t *testing.T) {
	t.Parallel()
	c := start(t, plain+`
streams: {mine: {subjects: [a]}, secret: {subjects: [b]}, mine2: {}}
users: [{name: u, password: pw, streams: {manage: [mine*]}, subjects: {read: [">"], write: [">"]}}]`).as("u")
	for line, named := range map[string]bool{
		`PUT /api/v1/streams/mine3 {"subjects":["a"]}`:                  true,
		`PUT /api/v1/streams/mine3 {"subjects":["b"]}`:                  false,
		`PATCH /api/v1/streams/mine2 {"subjects":["b"],"dry_run":true}`: false,
	} {
		if status, body := c.call(line); status != http.StatusConflict || strings.Contains(body, "of stream") != named {
			t.Errorf("%s: got %d %s", line, status, body)
		}
	}
}
