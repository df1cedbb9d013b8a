package adminclient

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	t.Setenv("WEIR_TEST_PORT", "9")
	file := filepath.Join(t.TempDir(), "broker.yaml")
	for yaml, want := range map[string]string{
		"":                          "http://" + DefaultAddress,
		"adapters: [{type: admin}]": "http://" + DefaultAddress,
		"adapters: [{type: resp, listen: '${UNSET}'}, {type: Admin, listen: ':1'}, {type: admin}]": "http://127.0.0.1:1",
		"users: [{password_hash: ${UNSET}}]\nadapters: [{type: admin, listen: '[::1]:2'}]":         "http://[::1]:2",
		"\ufeffadapters:\r\n- type: admin\r\n  listen: localhost:${WEIR_TEST_PORT}":                "http://localhost:9",
		"adapters: [{type: admin, listen: '0.0.0.0:${UNSET:-3}', tls: {cert: c, key: ${UNSET}}}]":  "https://127.0.0.1:3" + filepath.Join(filepath.Dir(file), "c"),
		"adapters: [{type: admin, listen: '127.0.0.1:0'}]":                                         "no fixed port",
		"\n\nadapters: [{type: admin, listen: '${UNSET}'}]":                                        "broker.yaml:3",
	} {
		if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		if url, cert, err := Locate(file, "admin", "http", DefaultAddress, "--url"); url+cert != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gave %q, %q and %v, want %s", yaml, url, cert, err, want)
		}
	}
}

func serving(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTailResumesAfterTheLastWholeLine(t *testing.T) {
	c := serving(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"":    `{"after":"1-0"}` + "\n\n",
			"1-0": `{"after":"1-0"}` + "\n" + `{"gap":{"after":"1-0","through":"5-0"}}` + "\n" + `{"id":"6-0","fie`,
			"5-0": `{"after":"5-0"}` + "\n" + `{"id":"6-0"}` + "\n" + `{"error":{"code":"internal","message":"bad \u001b block"}}` + "\n",
		}[r.FormValue("after")])
	})
	var got []string
	err := c.Tail(t.Context(), "s", "", Follower{
		Event: func(e Item[Event]) error { got = append(got, string(e.Value.ID)); return nil },
		Idle:  func() error { return nil }, Lost: func(error) {}, Resumed: func(Name) {},
	})
	if !slices.Equal(got, []string{"", "6-0"}) || err.Error() != `bad \x1b block` {
		t.Fatalf("got %q and %v", got, err)
	}
}

func TestPublishIsNeverRepeatedWhenItsOutcomeIsUnknown(t *testing.T) {
	requests := make(chan struct{}, 10)
	c := serving(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		requests <- struct{}{}
		panic(http.ErrAbortHandler)
	})
	stored, err := c.PublishLines(t.Context(), "s", strings.NewReader("\n"+`{"a":1}`), func(int) {})
	if stored.Count != 0 || len(requests) != 1 || err == nil || !strings.HasPrefix(err.Error(), "lines 2 to 2 were stored either all or not at all") {
		t.Fatalf("%d requests gave %+v and %v", len(requests), stored, err)
	}
}

func TestAChangeIsNotRepeatedOnAReusedConnection(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		changes := make(chan struct{}, 10)
		c := serving(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "dry_run") {
				changes <- struct{}{}
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, "{}")
		})
		change := Change{Method: method, Path: []string{"s"}}
		if _, err := c.DryRun(t.Context(), change); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Apply(t.Context(), change); len(changes) != 1 || err == nil || !strings.Contains(err.Error(), "may or may not") {
			t.Errorf("%d requests with %s gave %v", len(changes), method, err)
		}
	}
}

func TestFlatFields(t *testing.T) {
	for fields, want := range map[string]string{
		`{"a":"","":"x:{,}é"}`: `["a" "" "" "x:{,}é"]`, `{"a":"\"b\":\n"}`: `["a" "\"b\":\n"]`, `["a",{"b64":"/w=="},"a","1"]`: `["a" "\xff" "a" "1"]`,
	} {
		if flat, err := (&Event{Fields: []byte(fields)}).FlatFields(); err != nil || fmt.Sprintf("%q", flat) != want {
			t.Errorf("%s gave %q and %v", fields, flat, err)
		}
	}
}
