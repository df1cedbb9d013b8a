package websocket

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestModule(t *testing.T) {
	s := start(t)
	for _, test := range []struct {
		request, cached string
		status          int
		body            string
	}{
		{"GET /weir.js", "", 200, string(module)},
		{"GET /weir.js?v=2", `"of-another-version"`, 200, string(module)},
		{"HEAD /weir.js", "", 200, ""},
		{"GET /weir.js", moduleTag(), 304, ""},
		{"HEAD /weir.js", `"of-another-version", W/` + moduleTag(), 304, ""},
		{"GET /weir.js", "*", 304, ""},
	} {
		conn := s.dialTCP()
		_, err := io.WriteString(conn, test.request+" HTTP/1.1\r\nHost: localhost\r\nOrigin: https://app.example\r\n"+
			"If-None-Match: "+test.cached+"\r\n\r\n")
		must(t, err)
		in := bufio.NewReader(conn)
		answer, err := http.ReadResponse(in, nil)
		must(t, err)
		body, err := io.ReadAll(in) // all that follows the head, whatever the head says
		must(t, err)
		if answer.StatusCode != test.status || string(body) != test.body {
			t.Errorf("%s with %q cached: got %d and %d bytes", test.request, test.cached, answer.StatusCode, len(body))
		}
		want := map[string]string{"Access-Control-Allow-Origin": "*", "Cache-Control": "no-cache", "ETag": moduleTag()}
		if test.status == http.StatusOK {
			want["Content-Type"], want["X-Content-Type-Options"] = "text/javascript; charset=utf-8", "nosniff"
			if answer.ContentLength != int64(len(module)) {
				t.Errorf("%s: Content-Length is %d, want %d", test.request, answer.ContentLength, len(module))
			}
		}
		for name, value := range want {
			if got := answer.Header.Get(name); got != value {
				t.Errorf("%s: %s is %q, want %q", test.request, name, got, value)
			}
		}
	}
}

func TestModuleRefusals(t *testing.T) {
	s := start(t)
	for request, want := range map[string]int{"POST /weir.js": 405, "GET /js/weir.js": 404, "GET /package.json": 404} {
		if status, body := s.request(request + " HTTP/1.1\r\nHost: localhost\r\n\r\n"); status != want || !strings.Contains(body, modulePath) {
			t.Errorf("%s: got %d %q, want %d", request, status, body, want)
		}
	}
}
