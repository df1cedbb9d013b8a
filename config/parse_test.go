package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const sample = `# café
data_dir: /var/lib/weir
sync: 1.5 S
memory: 1 gb
allow_anonymous: Yes
adapters:
  - {type: RESP, listen: "127.0.0.1:7000"}
streams:
  orders:
    subjects: ["orders.>", orders.paid]
    retention: {max_age: 7d, max_bytes: 10GiB, max_entries: 5, when_full: Refuse, keep_unacked: yes, drop_acked: true, max_per_subject: 3, refuse_per_subject: true}
    groups:
      billing:
      audit: {start: End}
      007: {}
      replay: {start: beginning}
  2024:
  null: {}
limits:
  max_entry_size: 10 mib
  max_connections: 0100
  min_free_disk: 0
`

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse([]byte(text), "broker.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestParseHoweverSaved(t *testing.T) {
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"plain": sample, "CRLF": windows, "BOM": "\ufeff" + windows, "markers": "---\n" + sample + "---\n# end\n",
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			c := parse(t, text)
			if len(c.Adapters) != 1 || c.Adapters[0].Type != "resp" {
				t.Errorf("adapters: %+v", c.Adapters)
			}
			c.Adapters = nil
			equal(t, c, &config.Config{
				DataDir:        "/var/lib/weir",
				SyncInterval:   1500 * time.Millisecond,
				Memory:         1e9,
				AllowAnonymous: true,
				Streams: []config.Stream{
					{Name: "orders", Subjects: []string{"orders.>", "orders.paid"}, Groups: []config.Group{
						{Name: "billing"}, {Name: "audit", StartAtEnd: true}, {Name: "007"}, {Name: "replay"},
					}, Retention: config.Retention{
						MaxAge: 7 * 24 * time.Hour, MaxBytes: 10 << 30, MaxEntries: 5, RefuseWhenFull: true, KeepUnacked: true, DropAcked: true,
						MaxPerSubject: 3, RefusePerSubject: true,
					}},
					{Name: "2024"},
					{Name: "null"},
				},
				Limits: config.Limits{MaxEntrySize: 10 << 20, MaxConnections: 100, MaxClientMemory: 256 << 20, MaxIndexMemory: 1 << 30, MaxValueMemory: 256 << 20},
			})
		})
	}
}

func TestDefaults(t *testing.T) {
	for _, text := range []string{"", "\ufeff", "# nothing\n", "---\n", "{}", "sync: Always\nstreams:\nlimits:\n"} {
		equal(t, parse(t, text), config.Default())
	}

	c := config.Default()
	equal(t, c.Validate(), nil)
	equal(t, c.Limits, config.Limits{MaxEntrySize: 8 << 20, MaxConnections: 20000, MaxClientMemory: 256 << 20, MaxIndexMemory: 1 << 30, MaxValueMemory: 256 << 20, MinFreeDisk: 256 << 20})
	equal(t, c.Memory, 128<<20)
	var listeners []string
	for _, adapter := range c.Adapters {
		var keys listenerKeys
		equal(t, adapter.Decode(&keys), nil)
		listeners = append(listeners, adapter.Type+" "+keys.Listen)
	}
	equal(t, listeners, []string{"resp 127.0.0.1:6379", "websocket 127.0.0.1:8080", "mqtt 127.0.0.1:1883", "nats 127.0.0.1:4222", "admin 127.0.0.1:8222"})
	equal(t, len(parse(t, "adapters: []").Adapters), 0)
}

func TestLoadResolvesAgainstTheFilesFolder(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "broker.yaml")
	if _, err := config.Load(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for text, want := range map[string]string{"": "data", "data_dir: ./a/b": "a/b"} {
		equal(t, os.WriteFile(path, []byte(text), 0o600), nil)
		c, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, c.DataDir, filepath.Join(folder, want))
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("WEIR_SET", "7")
	t.Setenv("WEIR_EMPTY", "")
	t.Setenv("WEIR_YAML", "x}\nsync: [${WEIR_SET}")
	for value, want := range map[string]string{
		"${WEIR_SET}":                   "7",
		"127.0.0.1:${WEIR_SET}":         "127.0.0.1:7",
		"${WEIR_SET}${WEIR_SET:-1}$":    "77$",
		"${WEIR_UNSET:-tcp://host:1}/a": "tcp://host:1/a",
		"${WEIR_UNSET:-}":               "",
		"${WEIR_EMPTY}":                 "",
		"${WEIR_EMPTY:-d}":              "d",
		`"${WEIR_UNSET:-a, b}"`:         "a, b",
		"${WEIR_YAML}":                  "x}\nsync: [${WEIR_SET}",
		"$${WEIR_SET}-${WEIR_SET}":      "${WEIR_SET}-7",
		"$2a$12$abc$$":                  "$2a$12$abc$$",
	} {
		for _, layout := range []string{"adapters:\n- type: x\n  listen: %s", "adapters: [{type: x, listen: %s}]"} {
			var keys listenerKeys
			equal(t, parse(t, fmt.Sprintf(layout, value)).Adapters[0].Decode(&keys), nil)
			equal(t, keys.Listen, want)
		}
	}
	equal(t, parse(t, "limits: {max_connections: ${WEIR_SET}}").Limits.MaxConnections, 7)
}

func TestAnchorsAndMerges(t *testing.T) {
	c := parse(t, `
streams:
  a: {groups: &first {x: &late {start: end}, y: *late}}
  b: {groups: &second {x: {}, z: {<<: *late}}}
  c:
    groups:
      <<: [*first, *second]
      y: {<<: *late, start: beginning}
`)
	equal(t, c.Streams[2].Groups, []config.Group{{Name: "y"}, {Name: "x", StartAtEnd: true}, {Name: "z", StartAtEnd: true}})
}

func TestManyStreams(t *testing.T) {
	testserver.SkipIfShort(t)
	var text strings.Builder
	text.WriteString("streams:\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "  s%d: {subjects: [site.%d.>]}\n", i, i)
	}
	streams := parse(t, text.String()).Streams
	equal(t, len(streams), 100_000)
	equal(t, streams[99_999], config.Stream{Name: "s99999", Subjects: []string{"site.99999.>"}})
}
