package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// holds expects the stream's entries, as tail shows them without their IDs.
func (w *weir) holds(stream string, entries ...string) {
	w.Helper()
	if length := w.dial().Do("XLEN", stream).Text; length != strconv.Itoa(len(entries)) {
		w.Fatalf("%s has %s entries, want %d", stream, length, len(entries))
	}
	out := w.run("tail", stream, "--after", "0", "--count", strconv.Itoa(len(entries))).prints(".*")
	if got, want := regexp.MustCompile(`(?m)^\S+ `).ReplaceAllString(out, ""), strings.Join(entries, "\n")+"\n"; got != want {
		w.Fatalf("%s has\n%.2000swant\n%.2000s", stream, got, want)
	}
}

func TestPublishArguments(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	for _, args := range [][]string{{`{"b":1.50,"a":true}`}, {"a=1", "a=x=y", "c="}, {"1 + 1 = 2"}, {"http://h/?a=b"}, {`data={"a":[1]}`}, {""}, {`{"a":[1, {}],"b":null}`}} {
		w.run(append([]string{"publish", "s"}, args...)...).prints(`\d+-\d+`)
	}
	w.run("publish", "s", `{"a":[1}`).fails(`field "a"`, "data=")
	w.run("publish", "s", "aGk=").fails("data=")
	w.run("publish", "s", "two", "words").fails("expected FIELD=VALUE")
	w.holds("s", "b=1.50 a=true", `a=1 a="x=y" c=""`, `data="1 + 1 = 2"`, `data="http://h/?a=b"`, `data="{\"a\":[1]}"`, `data=""`, "a=[1,{}] b=null")
}

func TestPublishTakesLinesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	for stream, input := range map[string]string{
		"windows":    "\ufeff{\"n\":1}\r\n\r\n \t\r\n{\"n\":2}",
		"mac":        "{\"n\":1}\r{\"n\":2}\r",
		"array":      `[{"n":1},{"n":2}]`,
		"pretty":     "{\n  \"n\": 1\n}\n{\n  \"n\": 2\n}\n",
		"powershell": "\xff\xfe" + strings.Join(strings.Split("[\r\n    {\r\n        \"n\":  1\r\n    },\r\n    {\"n\":  2}\r\n]\r\n", ""), "\x00") + "\x00",
		"joined":     "\ufeff{\"n\":1}\n\ufeff{\"n\":2}\n\n",
		"utf-16":     "\xff\xfe" + strings.Join(strings.Split(numbered(2), ""), "\x00") + "\x00",
	} {
		w.pipe(input, "publish", stream, "--json").prints(`{"count":2,"first_id":"\S+","last_id":"\S+"}`)
		w.holds(stream, "n=1", "n=2")
	}
	w.pipe("", "publish", "empty").prints(`Entries stored: 0\.`)
}

func TestPublishStopsExactlyAtABadLine(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+"limits: {max_entry_size: 1KiB}")
	var before []string
	for i := range 1234 {
		before = append(before, fmt.Sprint("n=", i+1))
	}
	for reason, bad := range map[string]string{
		"JSON":           `{"n":1`,
		"UTF-8":          "{\"n\":\"\xe9\"}",
		"max_entry_size": `{"n":"` + strings.Repeat("x", 2000) + `"}`,
		"body":           `{"n":"` + strings.Repeat("x", 2<<20) + `"}`,
	} {
		w.pipe("\n"+numbered(1234)+bad+"\n"+numbered(500), "publish", reason).fails("line 1236: ", reason, "stored before that: 1234.")
		w.holds(reason, before...)
	}
	w.pipe(`[{"n":1},{"n":"`+strings.Repeat("x", 2000)+`"},{"n":3}]`, "publish", "array").fails("line 1, item 2: ", "stored before that: 1.")
	w.holds("array", "n=1")
}

func TestPublishDoesNotWaitForMoreInput(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	cmd, c := w.command("publish", "s"), w.dial()
	input, err := cmd.StdinPipe()
	w.ok(err)
	wait := w.start(cmd)
	for _, n := range []string{"1", "2"} {
		fmt.Fprintf(input, "{\"n\":%s}\n", n)
		testserver.Eventually(t, "the line to be stored", func() bool { return c.Do("XLEN", "s").Text == n })
	}
	w.ok(cmd.Process.Signal(os.Interrupt))
	wait().fails("stopped before line 3", "stored before that: 2.")
}

func TestTailResumesAfterARestart(t *testing.T) {
	t.Parallel()
	w := startWeir(t, fmt.Sprintf("adapters: [{type: admin, listen: %q}]", testserver.FreeAddr(t)))
	w.pipe(numbered(2), "publish", "s").prints(".*")
	out, wait := w.pipeFrom(w.command("tail", "s", "--after", "0", "--count", "4"))
	lines := bufio.NewScanner(out)
	expect := func(values ...string) {
		for _, want := range values {
			if !lines.Scan() || !strings.HasSuffix(lines.Text(), want) {
				t.Fatalf("got %q, want %s", lines.Text(), want)
			}
		}
	}
	expect("n=1", "n=2")
	w.server.Kill()
	w.serve()
	w.run("publish", "s", "n=3").prints(".*")
	expect("n=3")
	w.server.Stop()
	w.serve()
	w.run("publish", "s", "n=4").prints(".*")
	expect("n=4")
	if r := wait(); r.code != 0 || strings.Count(r.err, "trying again") != 2 || strings.Count(r.err, "resumed after") != 2 {
		t.Fatalf("%+v", r)
	}
}

func TestClosedPipeIsNoErrorUnlessItLosesABackup(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.pipe(strings.Repeat(`{"a":"`+strings.Repeat("x", 1000)+"\"}\n", 500), "publish", "s").prints(".*")
	cutOff := func(args ...string) result {
		out, wait := w.pipeFrom(w.command(args...))
		_, err := io.ReadFull(out, make([]byte, 10))
		w.ok(err)
		out.Close()
		return wait()
	}
	if r := cutOff("tail", "s", "--after", "0"); r.code != 0 || r.err != "" {
		t.Fatalf("%+v", r)
	}
	cutOff("backup", "-").fails("broken pipe")
}
