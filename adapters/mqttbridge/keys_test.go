package mqttbridge

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// file lists bridges, the first on line 2.
func file(items ...string) string {
	return "adapters:\n- {type: mqtt-bridge, " + strings.Join(items, "}\n- {type: mqtt-bridge, ") + "}\n"
}

// expectCheck expects an error with all the parts, and none if there are none.
func expectCheck(t *testing.T, yaml string, parts ...string) {
	t.Helper()
	cfg, err := config.Parse([]byte(yaml), "broker.yaml")
	if err == nil {
		err = broker.Check(cfg, broker.Options{Adapters: []broker.AdapterType{Type}})
	}
	text := fmt.Sprint(err)
	ok := (err == nil) == (len(parts) == 0) && !strings.Contains(text, "hunter2") && !strings.Contains(text, "\n")
	for _, part := range parts {
		ok = ok && strings.Contains(text, part)
	}
	if !ok {
		t.Errorf("%sgot %v, want one error with %q", yaml, err, parts)
	}
}

func TestBadKeys(t *testing.T) {
	const named, reachable = "name: a, " + sensors, "name: a, url: 'tcp://localhost'"
	for item, want := range map[string]string{
		"url: 'tcp://localhost', " + sensors:              "expected a name",
		"name: 'a:b', url: 'tcp://localhost', " + sensors: `got "a:b"`,
		named:                             "such as tcp://127.0.0.1:1884",
		named + ", url: 'localhost:1883'": "url: expected a scheme",
		named + ", url: 'ws://u:hunter2@localhost'":               "url: expected the scheme",
		named + ", url: 'tcp://u:hunter2'":                        "url: expected a scheme",
		named + ", url: 'tcp://u:12/hunter2@localhost'":           "url: expected a scheme",
		named + ", url: 'tcp://u:12#hunter2@localhost'":           "url: expected a scheme",
		named + ", url: 'tcp://u:hunter2%@localhost'":             "url: expected a scheme",
		named + ", url: 'tcp://localhost:65536'":                  "url: expected a port",
		named + ", url: 'tcp://u:hunter2@localhost', username: v": "give them once",
		named + ", url: 'tcp://localhost', password: hunter2":     "without a username",
		named + ", url: 'tcp://localhost', tls: {}":               "tls: the url is not encrypted",
		named + `, url: 'tcp://localhost', client_id: "a\0"`:      "client_id: expected UTF-8",
		reachable:                                                   "needs a route",
		reachable + ", in: [{topic: a}]":                            "needs a stream",
		reachable + ", in: [{stream: a}]":                           "the filter is empty",
		reachable + ", in: [{topic: 'a/#/b', stream: a}]":           "must be the last level",
		reachable + ", in: [{topic: $share/g/a, stream: a}]":        "shared subscription",
		reachable + ", out: [{topic: a/+, stream: a}]":              "wildcard",
		reachable + ", out: [{stream: a, start: now}]":              "expected beginning or end",
		reachable + ", out: [{stream: a, max_age: 0s}]":             "max_age",
		reachable + ", out: [{stream: a}, {stream: a, start: end}]": "same stream and topic",
	} {
		expectCheck(t, file(item), "broker.yaml:2: ", want)
	}
}

func TestDefaults(t *testing.T) {
	for url, want := range map[string]string{
		"tcp://localhost": "localhost:1883", "MQTT://[::1]/": "[::1]:1883", "ssl://localhost": "localhost:8883", "mqtts://localhost:1": "localhost:1",
	} {
		cfg, err := config.Parse([]byte(file(fmt.Sprintf("name: a, url: %q, %s", url, bothWays))), "broker.yaml")
		if err != nil {
			t.Fatal(err)
		}
		k, err := decodeKeys(cfg.Adapters[0])
		if err != nil || k.address != want || k.ClientID != "weir-a" || k.outClientID() != "weir-a-out" {
			t.Errorf("%s gave %+v, %v", url, k, err)
		}
	}
}

func TestBadTLSFiles(t *testing.T) {
	cert, key := selfSigned(t, "a.test")
	_, otherKey := selfSigned(t, "b.test")
	for _, c := range []struct{ first, second, line, want string }{
		{"server_name: x", "ca: missing.pem", ":8: ", `cannot read "missing.pem"`},
		{"ca: " + key, "server_name: x", ":7: ", "no certificate"},
		{"ca: " + cert, "cert: " + cert, ":8: ", "needs its key"},
		{"key: " + key, "ca: " + cert, ":7: ", "needs its cert"},
		{"cert: " + key, "key: " + key, ":7: ", "no certificate"},
		{"cert: " + cert, "key: " + otherKey, ":8: ", "is not the unencrypted key"},
		{"cert: " + cert, "key: -----BEGIN hunter2", ":8: ", "not its contents"},
	} {
		expectCheck(t, fmt.Sprintf("adapters:\n- type: mqtt-bridge\n  name: a\n  url: mqtts://localhost\n  %s\n  tls:\n    %s\n    %s\n",
			sensors, c.first, c.second), c.line, c.want)
	}
}

func TestBridgesMustBeDistinct(t *testing.T) {
	const here, alias, there = ", url: 'tcp://localhost', ", ", url: 'mqtt://127.0.0.1:1883', ", ", url: 'tcp://localhost:1884', "
	expectCheck(t, file("name: a"+here+sensors, "name: a"+there+sensors), ":3: ", `is called "a"`)
	expectCheck(t, file("name: a"+here+sensors, "name: b, client_id: weir-a"+alias+sensors), ":3: ", `bridge "a"`, `"weir-a"`)
	expectCheck(t, file("name: a"+here+bothWays, "name: a-out"+here+sensors), ":3: ", `"weir-a-out"`)
	expectCheck(t, file("name: a"+here+sensors, "name: b, client_id: weir-a"+there+sensors))
}

func TestLoops(t *testing.T) {
	const a, b, elsewhere = "name: a, url: 'tcp://localhost', ", "name: b, url: 'tcp://127.0.0.1:1883', ", "name: c, url: 'tcp://localhost:1884', "
	expectCheck(t, file(a+"in: [{topic: 'x/#', stream: s}], out: [{stream: s, topic: x}]"),
		":2: ", `sends stream "s" to "x"`, `stores "x/#" in stream "s"`)
	expectCheck(t, file(a+"in: [{topic: x, stream: s}], out: [{stream: s}]"), "any topic")
	expectCheck(t, file(a+"in: [{topic: x, stream: s}, {topic: y, stream: t}, {topic: z, stream: u}], "+
		"out: [{stream: s, topic: y}, {stream: t, topic: z}, {stream: u, topic: x}]"), `stream "s" to "y"`, `stream "t" to "z"`, `stream "u" to "x"`)
	expectCheck(t, file(a+"out: [{stream: s, topic: x}]", b+"in: [{topic: +, stream: s}]"), ":3: ", `out route of bridge "a"`, `in route of bridge "b"`)
	expectCheck(t, file(a+"in: [{topic: x, stream: s}], out: [{stream: t, topic: x}]", elsewhere+"in: [{topic: y, stream: t}], out: [{stream: s, topic: y}]"),
		":3: ", `bridge "a"`, `bridge "c"`)

	expectCheck(t, file(a+"in: [{topic: 'x/#', stream: s}], out: [{stream: s, topic: y}]"))
	expectCheck(t, file(a+"in: [{topic: '#', stream: s}], out: [{stream: t}]"))
	expectCheck(t, file(a+"in: [{topic: '#', stream: s}]", elsewhere+"out: [{stream: s}]"))
}

func TestManualsExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/mqtt-bridge.md")
	if err != nil {
		t.Fatal(err)
	}
	item := regexp.MustCompile("(?s)  - type: mqtt-bridge[^`]*").Find(page)
	if expectCheck(t, "adapters:\n"+string(item)); item == nil {
		t.Error("the manual has no example")
	}
}
