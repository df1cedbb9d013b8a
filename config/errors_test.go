package config_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/weirmq/weir/config"
)

// badFiles have one error each, which begins with "broker.yaml:" and then want.
var badFiles = []struct{ text, want string }{
	{"\nlimits:\n  max_entry_size: lots", `3: limits.max_entry_size: expected a size such as 8MiB, got "lots"`},
	{"limits: {max_entry_size: 1GB}", `1: limits.max_entry_size: expected a size from 1KiB to 256MiB, got "1GB"`},
	{"limits: {max_entry_size: 1023}", `1: limits.max_entry_size: expected a size from 1KiB`},
	{"limits: {max_connections: 0}", `1: limits.max_connections: expected at least 1, got "0"`},
	{"limits:\n  max_connections: 20,000", `2: limits.max_connections: expected a whole number`},
	{"limits: {max_client_memory: 512KiB}", `1: limits.max_client_memory: expected a size of at least 1MiB`},
	{"limits: 5", `1: limits: expected keys and values`},
	{"sync: 5", `1: sync: expected always or a duration with a unit`},
	{"sync: 0.1ms", `1: sync: expected always or a duration of at least 1ms`},
	{"sync:", `1: sync: expected always or a duration such as 500ms, 30s, 1h30m or 7d, got no value`},
	{"allow_anonymous: maybe", `1: allow_anonymous: expected true or false`},
	{"data_dir: ''", `1: data_dir: expected a folder`},
	{"data_dir: [a]", `1: data_dir: expected a single value, got a list`},
	{"data_dir: ~/weir", `1: data_dir: expected a path with ${HOME}`},
	{"- a", `1: expected keys and values`},

	{"memory: 512", `1: memory: expected a size with its unit, such as 512MiB or 512B`},
	{"memory: 0", `1: memory: expected a size of at least 1KiB`},
	{"limits: {min_free_disk: 256}", `1: limits.min_free_disk: expected a size with its unit`},
	{"streams:\n  a:\n  b:\n    retention: {max_age: 7}", `4: streams.b.retention.max_age: expected a duration with a unit`},
	{"streams:\n  a:\n  b:\n    retention: {max_age: 0s}", `4: streams.b.retention.max_age: expected at least 1ms; leave the key out`},
	{"streams: {a: {retention: {max_entries: 0}}}", `1: streams.a.retention.max_entries: expected at least 1; leave the key out`},
	{"streams: {a: {retention: {max_entries: -1}}}", `1: streams.a.retention.max_entries: expected at least 1`},
	{"streams: {a: {retention: {max_bytes: 0}}}", `1: streams.a.retention.max_bytes: expected a size above 0`},
	{"streams: {a: {retention: {max_bytes: 10}}}", `1: streams.a.retention.max_bytes: expected a size with its unit`},
	{"streams: {a: {retention: {when_full: block}}}", `1: streams.a.retention.when_full: expected drop-oldest or refuse`},
	{"streams: {a: {retention: {when_full: refuse}}}", `1: streams.a.retention.when_full: expected max_bytes or max_entries beside it`},

	{"shards: 2", `1: shards: unknown key; expected one of: data_dir, sync, memory, allow_anonymous, adapters, streams, limits`},
	{"Data-Dir: x", `1: Data-Dir: unknown key (did you mean "data_dir"?)`},
	{"snyc: 1s", `1: snyc: unknown key (did you mean "sync"?)`},
	{"limits: {max_connections:5}", `1: limits."max_connections:5": unknown key (put a space after "max_connections:")`},
	{"streams:\n  a:\n    groups:\n      g:\n        ackwait: 1s", `5: streams.a.groups.g.ackwait: unknown key (did you mean "ack_wait"?); expected one of: start`},
	{`"\e[2J": 1`, `1: "\x1b[2J": unknown key`},

	{"cluster: {node: a, secret: short, peers: {a: 'h:1'}}", `1: cluster.secret: expected a secret of at least 16 bytes`},
	{"cluster: {node: a, secret: 0123456789abcdef}", `1: cluster.peers: expected 1 to 9 nodes`},
	{"cluster: {node: b, secret: 0123456789abcdef, peers: {a: 'h:1'}}", `1: cluster.node: expected one of the names under peers, got "b"`},
	{"cluster: {node: a, secret: 0123456789abcdef, peers: {a: '0.0.0.0:1'}}", `1: cluster.peers.a: expected a host and port that the other nodes can reach`},
	{"cluster: {node: a, secret: 0123456789abcdef, peers: {a: h}}", `1: cluster.peers.a: expected a host and port`},
	{"cluster: {node: a, secret: 0123456789abcdef, peers: {a: 'h:1', b: 'h:1'}}", `1: cluster.peers.b: expected an address that no other node has`},
	{"cluster: {node: a, secret: 0123456789abcdef, peers: {a: 'h:1', 'b c': 'h:2'}}", `1: cluster.peers."b c": expected a node's name`},
	{"cluster: {node: a, secret: 0123456789abcdef, peers: {a: 'h:1'}, listen: 7001}", `1: cluster.listen: expected a host and port`},
	{"sync: 1s\ncluster: {node: a, secret: 0123456789abcdef, peers: {a: 'h:1'}}", `1: sync: expected always, since a node of a cluster`},

	{"adapters:", `1: adapters: expected a list of adapters`},
	{"adapters: {type: resp}", `1: adapters: expected a list`},
	{"adapters: [resp]", `1: adapters.0: expected keys and values`},
	{"adapters:\n- type: a\n- listen: x", `3: adapters.1: an adapter needs the key "type"`},
	{"adapters:\n- type: [a]", `2: adapters.0.type: expected the name of an adapter`},

	{"streams: {'': }", `1: streams."": the name is empty`},
	{"streams: {a: {groups: {g: {start: now}}}}", `1: streams.a.groups.g.start: expected beginning or end, got "now"`},
	{"streams: {a: {subjects: a.b}}", `1: streams.a.subjects: expected a list`},
	{"streams: {a: {subjects: [[x]]}}", `1: streams.a.subjects.0: expected a single value`},
	{"streams:\n  a.b:\n    subjects:\n    - x\n    - x..y", `5: streams."a.b".subjects.1: expected a subject filter such as orders.>, got "x..y": token 2 is empty`},
	{"streams:\n  a: {subjects: [x.>]}\n  b: {subjects: [y, '*.z']}", `3: streams.b.subjects.1: "*.z" overlaps "x.>" of stream "a"`},

	{"\ndata_dir: ${WEIR_UNSET}", `2: data_dir: the environment variable "WEIR_UNSET" is not set`},
	{"streams: {a: {subjects: [${WEIR_UNSET}]}}", `1: streams.a.subjects.0: the environment variable`},
	{"data_dir: ${A", `1: data_dir: expected ${NAME} or`},
	{"data_dir: ${A-b}", `1: data_dir: expected ${NAME} or`},
	{"data_dir: ${A:-${B}}", `1: data_dir: expected ${NAME} or`},

	{"sync: 1s\n\nsync: 2s", `3: sync: duplicate key; it is first given on line 1`},
	{"streams:\n  1:\n  '1':", `3: streams.1: duplicate key`},
	{"sync: 1s\n---\nsync: 2s", `2: a second YAML document`},
	{"limits:\n\tmax_connections: 1", `2: this line is indented with a tab`},
	{"\nlimits:\n  max_connections: 1\n\n\tmax_entry_size: 1MB\n", `5: this line is indented with a tab`},
	{"\nstreams:\n    a:\n    b:\n  c:\nsync: 1s\n", `5: invalid YAML: did not find expected key; check the indentation`},
	{"sync: 1s\ndata_dir: \"a\nlimits:\n", `2: invalid YAML: found unexpected end of stream; close the quote`},
	{"sync: 1s\nadapters: [{type: a}\nlimits:\n", `2: invalid YAML: did not find expected ',' or ']'; close the bracket`},
	{"\n" + `data_dir: "C:\Users\weir"`, `2: invalid YAML: did not find expected hexdecimal number; put text that has backslashes`},
	{"streams:\n  a:\n    subjects: [*.b]", `3: invalid YAML: did not find expected alphabetic or numeric character; put a value in quotes`},
	{"\n\ndata_dir: *nowhere\nsync: 1s", `3: invalid YAML: an alias names no anchor`},
	{"data_dir: !here", `1: data_dir: YAML tags are not supported`},
	{"streams: {[a]: }", `1: a key must be plain text`},
	{"streams: {<<: a}", `1: << merges keys and values`},
	{"streams: &s {a: *s}", `1: an alias must come after`},
	{"sync: 1s\n# caf\xe9", `2: the text is not UTF-8`},
	{"\ndata_dir: \x1b[2J", `2: the control character U+001B`},
	{"data_dir:\u00a0x\nsync: 1s", `1: this line has a no-break`},
	{"streams:\n  a:\n  \u00a0\u00a0groups:", `3: this line has a no-break`},
	{"data_dir: “x”", `1: data_dir: YAML does not take curly quotes`},
	{"```yaml\nsync: 1s\n```", `1: this line is a Markdown code fence`},
}

func parseError(t *testing.T, text string) string {
	t.Helper()
	c, err := config.Parse([]byte(text), "broker.yaml")
	if err == nil {
		t.Fatalf("%.80q gave %+v", text, c)
	}
	return err.Error()
}

func TestErrors(t *testing.T) {
	for _, c := range badFiles {
		if got := parseError(t, c.text); !strings.HasPrefix(got, "broker.yaml:"+c.want) || strings.Contains(got, "\n") {
			t.Errorf("%q\ngot  %s\nwant broker.yaml:%s", c.text, got, c.want)
		}
	}
}

func TestErrorsComeTogetherInLineOrder(t *testing.T) {
	var places []string
	for line := range strings.Lines(parseError(t, "limits: {max_connections: 0}\nusres: []\nsync: ${WEIR_UNSET}\n")) {
		places = append(places, strings.Fields(line)[0])
	}
	equal(t, places, []string{"broker.yaml:1:", "broker.yaml:2:", "broker.yaml:3:"})

	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "key%d: 1\n", i)
	}
	lines := strings.Split(parseError(t, text.String()), "\n")
	equal(t, lines[20:], []string{"broker.yaml: stopped after 20 errors"})
}

func TestLimitsOnTheFile(t *testing.T) {
	doubling := func(first string, levels int) string {
		text := "a0: &a0 " + first + "\n"
		for i := 1; i <= levels; i++ {
			text += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
		}
		return text
	}
	t.Setenv("WEIR_LONG", strings.Repeat("x", 100_000))
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("#", 16<<20+1), "larger than the limit of 16 MiB"},
		{strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32 deep"},
		{strings.Repeat("[", 100_000), "nested more than 32 deep"},
		{doubling("x", 30), "with its aliases expanded"},
		{doubling(strings.Repeat("x", 100_000), 12), "with its aliases expanded"},
		{"data_dir: " + strings.Repeat("${WEIR_LONG}", 1000), "variables expand to more"},
		{strings.Repeat("#\n", 200_000) + "limits:\n\tx: 1", "200002: this line is indented with a tab"},
	} {
		if got := parseError(t, c.text); !strings.Contains(got, c.want) {
			t.Errorf("%.40q gave %s", c.text, got)
		}
	}
}

func TestErrorsKeepSecrets(t *testing.T) {
	t.Setenv("WEIR_HIDDEN", "hunter2")
	for _, text := range []string{
		"sync: ${WEIR_HIDDEN}",
		"limits: ${WEIR_HIDDEN}",
		"streams: {a: {subjects: [${WEIR_HIDDEN}..]}}",
		"streams: {a: {subjects: [${WEIR_HIDDEN}]}, b: {subjects: [${WEIR_HIDDEN}]}}",
		"password: hunter2",
		"password:hunter2",
		"password: *hunter2",
		"password: !hunter2",
		"password: ${hunter2",
		"password: ${WEIR_UNSET:-a,hunter2",
		"{password:hunter2}",
		"{password hunter2}",
		"{password: a,hunter2}",
		"{password: ${WEIR_UNSET:-a,hunter2}}",
		"adapters: [{type: x, token: hunter2}]",
		"adapters: [{type: x, token: ${WEIR_UNSET:-hunter2}}]",
		"adapters: [{type: x, level: ${WEIR_HIDDEN}}]",
	} {
		c, err := config.Parse([]byte(text), "broker.yaml")
		if err == nil {
			err = c.Adapters[0].Decode(new(bridgeKeys))
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestValidateAConfigBuiltInGo(t *testing.T) {
	c := &config.Config{
		SyncInterval: -1,
		Adapters:     []config.Adapter{{}},
		Streams: []config.Stream{
			{Name: "a", Subjects: []string{"x.*", "x y"}, Groups: []config.Group{{Name: "g"}, {Name: "g"}}},
			{Name: "b", Subjects: []string{"x.y"}},
			{Name: "a"},
		},
	}
	equal(t, strings.Split(fmt.Sprint(c.Validate()), "\n"), []string{
		`data_dir: expected a folder such as ./data, got ""`,
		`sync: expected always or a duration of at least 1ms, got "-1ns"`,
		`limits.max_entry_size: expected a size from 1KiB to 256MiB, got "0"`,
		`limits.max_connections: expected at least 1, got "0"`,
		`limits.max_client_memory: expected a size of at least 1MiB, such as 256MiB, got "0"`,
		`limits.max_value_memory: expected a size of at least 1MiB, such as 256MiB, got "0"`,
		`limits.max_index_memory: expected a size of at least 1MiB, such as 1GiB, got "0"`,
		`memory: expected a size of at least 1KiB, such as 128MiB, got "0"`,
		`adapters.0: an adapter needs the key "type", as in type: resp`,
		`streams.a.groups.g: the name is declared twice`,
		`streams.a: the name is declared twice`,
		`streams.a.subjects.1: expected a subject filter such as orders.>, got "x y": token 1 contains whitespace or a control character`,
		`streams.b.subjects.0: "x.y" overlaps "x.*" of stream "a"; a subject can be captured by only one stream`,
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(bridgeSample))
	for _, c := range badFiles {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(err error) {
			if err == nil {
				return
			}
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !strings.HasPrefix(line, "broker.yaml:") || strings.ContainsFunc(line, unicode.IsControl) {
					t.Fatalf("malformed error %q", line)
				}
			}
		}
		c, err := config.Parse(data, "broker.yaml")
		if check(err); err != nil {
			return
		}
		equal(t, c.Validate(), nil)
		for _, adapter := range c.Adapters {
			check(adapter.Decode(new(bridgeKeys)))
		}
	})
}
