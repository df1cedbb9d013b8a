package websocket

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
)

const upgradeHeaders = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"

func (s server) dialTCP() net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Addr())
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	must(s.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (s server) request(text string) (status int, body string) {
	s.t.Helper()
	conn := s.dialTCP()
	defer conn.Close()
	_, err := io.WriteString(conn, text)
	must(s.t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(s.t, err)
	all, err := io.ReadAll(answer.Body)
	must(s.t, err)
	return answer.StatusCode, string(all)
}

func TestHandshake(t *testing.T) {
	s := start(t)
	const get = "GET /ws HTTP/1.1\r\nHost: localhost\r\n"
	for _, test := range []struct {
		request string
		status  int
		body    string
	}{
		{"GET /ws?v=1 HTTP/1.1\r\nHost: localhost\r\nSec-WebSocket-Extensions: permessage-deflate\r\n" + upgradeHeaders + "\r\n", 101, ""},
		{"GET / HTTP/1.1\r\nHost: localhost\r\n" + upgradeHeaders + "\r\n", 404, "/ws"},
		{"GET /ws/ HTTP/1.1\r\nHost: localhost\r\n\r\n", 404, "/ws"},
		{get + "\r\n", 426, "new WebSocket("},
		{"POST /ws HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}", 405, "GET"},
		{get + strings.Replace(upgradeHeaders, "13", "8", 1) + "\r\n", 400, "version"},
		{get + upgradeHeaders + "\r\nearly", 400, "wait for the handshake"},
		{"*1\r\n$4\r\nPING\r\n", 400, "WebSocket"},
		{get + "Cookie: " + strings.Repeat("x", upgrade.MaxHeadBytes) + "\r\n\r\n", 431, "32768 bytes"},
	} {
		if status, body := s.request(test.request); status != test.status || !strings.Contains(body, test.body) {
			t.Errorf("%.60q: got %d %q, want %d with %q", test.request, status, body, test.status, test.body)
		}
	}
}

func TestHandshakeMustFinishInTime(t *testing.T) {
	s := startWith(t, timeouts{handshake: 20 * time.Millisecond})
	if status, _ := s.request("GET /ws HTTP/1.1\r\nHo"); status != http.StatusRequestTimeout {
		t.Fatalf("got %d", status)
	}
}

func TestMaxConnections(t *testing.T) {
	s := server{adaptertest.Start(t, "adapters: ["+testItem+"]\nlimits: {max_connections: 1}", Type), t}
	first := s.dial()
	_, answer, err := gorilla.DefaultDialer.Dial(s.url(), nil)
	if answer == nil || answer.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("got %v and %v, want 503", answer, err)
	}
	first.expectNothing()
}

func TestOrigins(t *testing.T) {
	type visit struct {
		origin, host string
		status       int
	}
	for list, visits := range map[string][]visit{
		``: {
			{"http://localhost:8080", "localhost:8080", 101},
			{"http://127.0.0.1", "127.0.0.1:80", 101},
			{"http://[::1]:8080", "[::1]:8080", 101},
			{"http://localhost:3000", "localhost:8080", 403},
			{"https://localhost", "localhost", 403},
			{"https://other.example", "localhost:8080", 403},
			{"http://rebound.example:8080", "rebound.example:8080", 403},
			{"http://127.0.0.1.example:8080", "127.0.0.1.example:8080", 403},
			{"http://localhost\r\nOrigin: http://other.example", "localhost", 403},
			{"null", "localhost", 403},
			{"", "", 403},
		},
		`"HTTPS://App.Example:443/", "http://[0:0::1]:3000", "capacitor://localhost"`: {
			{"https://app.example", "localhost", 101},
			{"http://[::1]:3000", "localhost", 101},
			{"capacitor://localhost", "localhost", 101},
			{"http://app.example", "localhost", 403},
			{"https://app.example:8443", "localhost", 403},
			{"https://app.example.other.example", "localhost", 403},
			{"null", "localhost", 403},
		},
		`"null"`: {{"null", "localhost", 101}, {"https://app.example", "localhost", 403}},
		`"*"`:    {{"null", "localhost", 101}, {"https://app.example", "localhost", 101}},
	} {
		s := server{adaptertest.Start(t, `adapters: [{type: websocket, listen: "127.0.0.1:0", origins: [`+list+`]}]`, Type), t}
		for _, v := range visits {
			status, body := s.request("GET /ws HTTP/1.1\r\nHost: " + v.host + "\r\nOrigin: " + v.origin + "\r\n" + upgradeHeaders + "\r\n")
			if status != v.status || status == http.StatusForbidden && !strings.Contains(body, "`origins`") {
				t.Errorf("origins [%s], %+v: got %d %q", list, v, status, body)
			}
		}
	}
}

func TestBadSettings(t *testing.T) {
	for keys, want := range map[string]string{
		`listen: "0.0.0.0:8080"`:                  "allow_anonymous",
		`listen: "8080"`:                          "host and port",
		`origins: ["app.example"]`:                "expected an origin such as",
		`origins: ["localhost:3000"]`:             "expected an origin such as",
		`origins: ["https://app.example/page"]`:   "only a scheme, a host and a port",
		`origins: ["https://me@app.example"]`:     "only a scheme, a host and a port",
		`origins: ["https://app.example?"]`:       "only a scheme, a host and a port",
		`origins: ["https://*.app.example"]`:      "without wildcards",
		`origins: ["https://bücher.example"]`:     "xn--",
		`origins: ["*", "https://a.example:1e9"]`: "origins",
		`origins: ["https://app.example:70000"]`:  "65535",
	} {
		cfg, err := config.Parse([]byte("adapters:\n  - type: websocket\n    "+keys), "broker.yaml")
		must(t, err)
		err = broker.Check(cfg, broker.Options{Adapters: []broker.AdapterType{Type}})
		if err == nil || !strings.Contains(err.Error(), "broker.yaml:3") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want its line and %q", keys, err, want)
		}
	}
}
