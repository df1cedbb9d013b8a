package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// redisCLI runs redis-cli against a Weir of its own.
type redisCLI struct {
	t    *testing.T
	path string
	w    *weir
}

func newRedisCLI(t *testing.T) redisCLI {
	return redisCLI{t, testserver.Program(t, "redis-cli"), startWeir(t, respOnly)}
}

// args splits a command line at spaces.
func (c redisCLI) args(line string) []string {
	return redisFlags(c.w.addr("resp"), strings.Fields(line)...)
}

func (c redisCLI) run(line, stdin string) string {
	c.t.Helper()
	return program{stdin: stdin}.succeed(c.t, c.path, c.args(line)...)
}

// expect checks the output with its lines joined by spaces.
func (c redisCLI) expect(line, want string) {
	c.t.Helper()
	expectEqual(c.t, "redis-cli "+line, oneLine(c.run(line, "")), want)
}

func (c redisCLI) start(line string) *testserver.Process {
	return testserver.Start(c.t, c.w.dir, c.path, c.args(line)...)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestRedisCLIWorksAGroup(t *testing.T) {
	for _, version := range []string{"-2", "-3"} {
		t.Run("RESP"+version[1:], func(t *testing.T) {
			c, v := newRedisCLI(t), version+" "
			c.expect(v+"XGROUP CREATE s g $ MKSTREAM", "OK")
			c.expect(v+"XGROUP CREATE s g $", "BUSYGROUP Consumer Group name already exists")
			reader := c.start(v + "XREADGROUP GROUP g a BLOCK 0 STREAMS s >")
			awaitBlocked(t, c.w.dial())
			c.expect(v+"XADD s 1-0 job one", "1-0")
			expectEqual(t, "the reader's exit code", reader.Wait(), 0)
			expectEqual(t, "the blocked read", oneLine(reader.Output()), "s 1-0 job one")

			c.expect(v+"XCLAIM s g b 0 1-0", "1-0 job one")
			c.expect(v+"XPENDING s g", "1 1-0 1-0 b 1")
			c.expect(v+"XACK s g 1-0", "1")
			c.expect(v+"XINFO GROUPS s", "name g consumers 2 pending 0 last-delivered-id 1-0 entries-read 1 lag 0")
			expectEqual(t, "a transaction", oneLine(c.run(v, "MULTI\nXADD s 2-0 job \"two words\"\nXRANGE s 2 +\nEXEC\n")),
				"OK QUEUED QUEUED 2-0 2-0 job two words")

			subscriber := c.start(v + "SUBSCRIBE news")
			subscriber.AwaitOutput("subscribe\nnews\n1\n")
			c.expect(v+"PUBLISH news hello", "1")
			subscriber.AwaitOutput("message\nnews\nhello\n")
		})
	}
}

func TestRedisCLIShowsMapsAsJSON(t *testing.T) {
	c := newRedisCLI(t)
	c.expect("XADD s 1-0 job one", "1-0")
	c.expect("XGROUP CREATE s g 0", "OK")
	c.expect("--json XREADGROUP GROUP g a STREAMS s >", `{"s":[["1-0",["job","one"]]]}`)

	type consumer struct{ Name string }
	type group struct {
		Name      string
		Consumers []consumer
	}
	var info struct {
		Length int
		Groups []group
	}
	must(t, json.Unmarshal([]byte(c.run("--json XINFO STREAM s FULL", "")), &info))
	expectEqual(t, "the length", info.Length, 1)
	expectEqual(t, "the groups", info.Groups, []group{{"g", []consumer{{"a"}}}})
}

func TestRedisCLIPipe(t *testing.T) {
	c := newRedisCLI(t)
	var input []byte
	for i := 1; i <= 10_000; i++ {
		input = resptest.Encode(input, "XADD", "s", strconv.Itoa(i), "n", strconv.Itoa(i))
	}
	expectContains(t, c.run("--pipe", string(input)+"XADD s 10001 n inline\r\n"), "errors: 0, replies: 10001")
	c.expect("XLEN s", "10001")
	c.expect("XRANGE s 10000 +", "10000-0 n 10000 10001-0 n inline")
}

func TestRedisCLIScan(t *testing.T) {
	c := newRedisCLI(t)
	var jobs []string
	commands := "XADD other * n 1\n"
	for i := range 50 {
		jobs = append(jobs, fmt.Sprintf("job:%02d", i))
		commands += "XADD " + jobs[i] + " * n 1\n"
	}
	expectContains(t, c.run("--pipe", commands), "errors: 0")
	scan := func(line string) []string { return slices.Sorted(strings.FieldsSeq(c.run(line, ""))) }
	expectEqual(t, "the matching streams", scan("--scan --pattern job:*"), jobs)
	expectEqual(t, "all streams", scan("--scan"), append(jobs, "other"))
}

// redis-cli builds its help from COMMAND DOCS, and aborts on a shape that it does not expect.
func TestRedisCLIHelp(t *testing.T) {
	c := newRedisCLI(t)
	summary := c.w.dial().Do("COMMAND", "DOCS", "xadd").Get("xadd").Get("summary").Text
	for _, version := range []string{"-2", "-3"} {
		expectContains(t, c.run(version+" help xadd", ""), "[NOMKSTREAM]", "field value [field value ...]", summary)
		expectContains(t, c.run(version, "help @stream\nPING\n"), "XAUTOCLAIM", "XGROUP CREATE", "PONG")
	}
}
