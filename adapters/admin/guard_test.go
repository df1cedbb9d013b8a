package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
)

const guarded = `adapters: [{type: admin, listen: "127.0.0.1:0", hosts: [Weir.example], origins: ["https://app.example"]}]`

func TestPagesOfOtherSitesAreRefused(t *testing.T) {
	c := start(t, guarded)
	stored := 0
	for _, test := range []struct{ host, origin, site, code string }{
		{},
		{origin: c.base, site: "same-origin"},
		{site: "none"},
		{host: "localhost:1", origin: "http://localhost:1"},
		{host: "[::1]:1", origin: "http://[::1]:1"},
		{host: "weir.example:1", origin: "http://weir.example:1"},
		{host: "WEIR.example", origin: "https://weir.example"},
		{origin: "https://app.example", site: "cross-site"},
		{origin: "https://evil.example", code: codeBadOrigin},
		{origin: "null", code: codeBadOrigin},
		{origin: "http://127.0.0.1:1", code: codeBadOrigin},
		{host: "weir.example:1", origin: "http://weir.example:2", code: codeBadOrigin},
		{site: "cross-site", code: codeBadOrigin},
		{site: "same-site", code: codeBadOrigin},
		{host: "evil.example:1", code: codeBadHost},
		{host: "evil.example:1", origin: "http://evil.example:1", site: "same-origin", code: codeBadHost},
		{host: "localhost.evil.example", code: codeBadHost},
	} {
		page, line := c.with("Host", test.host).with("Sec-Fetch-Site", test.site), "POST "+jobs+`/entries {"fields":{"n":1}}`
		if test.origin != "" {
			page = page.with("Origin", test.origin)
		}
		if test.code == "" {
			page.expect(line, `{}`)
			stored++
			continue
		}
		page.refused(line, http.StatusForbidden, test.code)
		page.refused("GET /metrics", http.StatusForbidden, test.code)
	}
	equal(t, stored, 8)
	c.expect("GET "+jobs, `{"length":8}`)
	equal(t, c.with("Sec-Fetch-Site", "cross-site").open("GET /").StatusCode, http.StatusOK) // a link to the console
}

func TestAnyNameWillDoBeyondLoopbackWithUsers(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), "GET", "http://weir.example/", nil)
	r.Header.Set("Origin", "http://weir.example")
	for _, loopback := range []bool{false, true} {
		for _, hasUsers := range []bool{false, true} {
			equal(t, (&guard{loopback: loopback}).check(r, new(broker.Conn), hasUsers) == nil, hasUsers && !loopback)
		}
	}
}

func TestOnlyAListedOriginMayRead(t *testing.T) {
	c := start(t, guarded)
	preflight := c.with("Origin", "https://app.example").open("OPTIONS " + jobs)
	equal(t, preflight.StatusCode, http.StatusNoContent)
	equal(t, preflight.Header.Get("Access-Control-Allow-Origin"), "https://app.example")
	equal(t, preflight.Header.Get("Access-Control-Allow-Credentials"), "")
	equal(t, c.with("Origin", "https://evil.example").open("OPTIONS "+jobs).Header.Get("Access-Control-Allow-Origin"), "")
}

func TestEveryAnswerHasProtectiveHeaders(t *testing.T) {
	c := start(t, plain)
	for _, path := range []string{"/", "/missing", "/healthz", "/metrics", "/api/v1/streams", "/api/missing"} {
		h := c.open("GET " + path).Header
		if h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Cache-Control") != "no-store" ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has the headers %v", path, h)
		}
	}
}

func TestBadKeysAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`hosts: ["weir.example:8222"]`: "hosts", `hosts: ["*"]`: "hosts", `origins: [nonsense]`: "origins", `listen: ":8222"`: "allow_anonymous",
	} {
		err := broker.Check(parse(t, "adapters: [{type: admin, "+keys+"}]"), broker.Options{Adapters: []broker.AdapterType{Type}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}
