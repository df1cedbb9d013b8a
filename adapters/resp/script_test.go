package resp_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var rewrite = flag.Bool("rewrite", false, "record the replies in testdata: from Redis, or from Weir for weir_*.txt")

// idleTime is the third item of a row of XPENDING.
var idleTime = regexp.MustCompile(`(\["\d+-\d+" "\w+") :\d+ :`)

// TestScripts plays testdata/*.txt. A line is a comment, a command, or an
// indented reply to the command above it. "" is an empty argument. A command
// that starts with @name uses a connection of that name, and @name alone reads
// from it.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			addr := start(t, `streams: {declared: {subjects: ["orders.>"], groups: {g: {}}}}`).Addr()
			if !strings.HasPrefix(filepath.Base(file), "weir_") {
				if addr = start(t).Addr(); *rewrite {
					addr = testserver.Redis(t)
				}
			}
			want := strings.Split(string(script), "\n")
			got := play(t, addr, want)
			if *rewrite {
				if err := os.WriteFile(file, []byte(strings.Join(got, "\n")), 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			for i := range got {
				if got[i] != want[i] {
					t.Errorf("%s:%d: %s\n got %s\nwant %s", file, i, got[i-1], got[i], want[i])
				}
			}
		})
	}
}

// play returns the script with the server's replies.
func play(t *testing.T, addr string, lines []string) (played []string) {
	conns := map[string]*resptest.Conn{}
	for _, line := range lines {
		if strings.HasPrefix(line, " ") {
			continue
		}
		if played = append(played, line); line == "" || line[0] == '#' {
			continue
		}
		name, args := "", strings.Fields(line)
		if line[0] == '@' {
			name, args = args[0], args[1:]
		}
		if conns[name] == nil {
			conns[name] = resptest.Dial(t, addr)
		}
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], `""`, "")
		}
		if len(args) > 0 {
			conns[name].Send(args...)
		}
		reply := conns[name].Receive()
		if len(args) > 0 && args[0] == "HELLO" && reply.Kind != '-' {
			reply.Items = reply.Items[:6] // up to the connection's number
		}
		played = append(played, "    "+idleTime.ReplaceAllString(reply.String(), "$1 idle :"))
	}
	return played
}
