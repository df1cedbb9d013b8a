package config_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/config"
)

type listenerKeys struct {
	Listen         string `yaml:"listen"`
	AllowAnonymous *bool  `yaml:"allow_anonymous"`
}

type tlsKeys struct {
	Cert config.Path `yaml:"cert"`
}

type route struct {
	Topic string `yaml:"topic"`
}

type bridgeKeys struct {
	listenerKeys `yaml:",inline"`

	Password string            `yaml:"password"`
	Token    int               `yaml:"token"`
	Window   uint8             `yaml:"window"`
	Timeout  time.Duration     `yaml:"timeout"`
	Buffer   config.Size       `yaml:"buffer"`
	Level    slog.Level        `yaml:"level"`
	TLS      *tlsKeys          `yaml:"tls,omitempty"`
	In       []route           `yaml:"in"`
	Headers  map[string]string `yaml:"headers"`
	Skipped  string            `yaml:"-"`
}

const bridgeSample = `adapters:
  - type: bridge
    allow_anonymous: no
    password: 0123
    timeout: 7d
    buffer: 512KiB
    level: warn
    tls: {cert: a.pem}
    in:
      - topic: a
      - topic: 1.50
    headers: {x: True}
`

func TestDecode(t *testing.T) {
	c, err := config.Parse([]byte(bridgeSample), filepath.Join("etc", "broker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	got := bridgeKeys{Window: 20, In: make([]route, 3), Headers: map[string]string{"old": ""}}
	equal(t, c.Adapters[0].Decode(&got), nil)
	equal(t, got, bridgeKeys{
		listenerKeys: listenerKeys{AllowAnonymous: new(false)},
		Password:     "0123",
		Window:       20,
		Timeout:      7 * 24 * time.Hour,
		Buffer:       512 << 10,
		Level:        slog.LevelWarn,
		TLS:          &tlsKeys{config.Path(filepath.Join("etc", "a.pem"))},
		In:           []route{{"a"}, {"1.50"}},
		Headers:      map[string]string{"x": "True"},
	})
}

func TestAnEmptySectionIsStillPresent(t *testing.T) {
	var got bridgeKeys
	equal(t, parse(t, "adapters:\n- type: x\n  tls:").Adapters[0].Decode(&got), nil)
	equal(t, got.TLS, &tlsKeys{})
}

func TestDecodeErrors(t *testing.T) {
	adapter := parse(t, "adapters:\n- type: x\n  window: 256\n  in:\n  - topik: a\n  password:\n  level: loud").Adapters[0]
	equal(t, strings.Split(fmt.Sprint(adapter.Decode(new(bridgeKeys))), "\n"), []string{
		`broker.yaml:3: adapters.0.window: expected a whole number from 0 to 255, got "256"`,
		`broker.yaml:5: adapters.0.in.0.topik: unknown key (did you mean "topic"?); expected one of: topic`,
		`broker.yaml:6: adapters.0.password: expected a single value, got no value; give one or remove the key, ` +
			`and put quotes around null, ~ or text that starts with # or &`,
		`broker.yaml:7: adapters.0.level: slog: level string "loud": unknown name, got "loud"`,
	})
	for _, into := range []any{nil, bridgeKeys{}, (*bridgeKeys)(nil), new(int)} {
		if err := adapter.Decode(into); err == nil || !strings.Contains(err.Error(), "needs a pointer to a struct") {
			t.Errorf("Decode(%T) = %v", into, err)
		}
	}
}

func TestErrorf(t *testing.T) {
	adapter := parse(t, bridgeSample).Adapters[0]
	for key, want := range map[string]string{
		"":            "broker.yaml:2: adapters.0: ",
		"listen":      "broker.yaml:2: adapters.0.listen: ",
		"in":          "broker.yaml:9: adapters.0.in: ",
		"in.1.topic":  "broker.yaml:11: adapters.0.in.1.topic: ",
		"in.0.stream": "broker.yaml:10: adapters.0.in.0.stream: ",
	} {
		err := adapter.Errorf(key, "bad %s: %w", "\x1b", io.EOF)
		equal(t, err.Error(), want+`bad \x1b: EOF`)
		equal(t, errors.Is(err, io.EOF), true)
	}
}

func TestErrorfTakesOutHiddenValues(t *testing.T) {
	t.Setenv("WEIR_HOST", "db\\7")
	adapter := parse(t, "adapters: [{type: x, listen: ${WEIR_HOST}:1, password: use}]").Adapters[0]
	equal(t, adapter.Errorf("listen", "%q, %[1]s refused %s", "db\\7:1", "use").Error(),
		`broker.yaml:1: adapters.0.listen: "${WEIR_HOST}:1", "${WEIR_HOST}:1" refused (not shown)`)
}

func TestNewAdapter(t *testing.T) {
	adapter, err := config.NewAdapter("bridge", map[string]any{
		"allow_anonymous": true,
		"password":        "${LITERAL}",
		"window":          5,
		"timeout":         250 * time.Microsecond,
		"buffer":          config.Size(9),
		"level":           slog.LevelError,
		"tls":             map[string]string{"cert": "a.pem"},
		"in":              []map[string]any{{"topic": "null"}},
	})
	equal(t, err, nil)
	var got bridgeKeys
	equal(t, adapter.Decode(&got), nil)
	equal(t, got, bridgeKeys{
		listenerKeys: listenerKeys{AllowAnonymous: new(true)},
		Password:     "${LITERAL}",
		Window:       5,
		Timeout:      250 * time.Microsecond,
		Buffer:       9,
		Level:        slog.LevelError,
		TLS:          &tlsKeys{"a.pem"},
		In:           []route{{"null"}},
	})
	equal(t, adapter.Errorf("in.0", "bad").Error(), `adapter "bridge": in.0: bad`)

	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	for want, keys := range map[string]map[string]any{
		"cannot be a setting": {"a": func() {}},
		"not one of the keys": {"type": "x"},
		"nested more than":    cycle,
	} {
		if _, err := config.NewAdapter("x", keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdapterLiteral(t *testing.T) {
	adapter, keys := config.Adapter{Type: "resp"}, listenerKeys{Listen: "preset"}
	equal(t, adapter.Decode(&keys), nil)
	equal(t, keys.Listen, "preset")
	equal(t, adapter.Errorf("listen", "bad").Error(), `adapter "resp": listen: bad`)
}
