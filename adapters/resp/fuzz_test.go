package resp_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

// FuzzCommands sends inline commands to a server, which must go on serving.
func FuzzCommands(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		script, _ := os.ReadFile(file)
		for part := range strings.SplitSeq(string(script), "\n\n") {
			var commands string
			for line := range strings.Lines(part) {
				if !strings.ContainsAny(line[:1], " #@") {
					commands += line
				}
			}
			f.Add(commands)
		}
	}
	f.Add("XADD s NOMKSTREAM ACKED IDMP p i MINID ~ 1 LIMIT 1 * n v\nXDELEX s DELREF IDS 1 1\nXSETID s 9 ENTRIESADDED 1 MAXDELETEDID 1\n" +
		"XCFGSET s IDMP-MAXSIZE 1\nXINFO STREAM s FULL COUNT 1\nXCLAIM s g c 0 1 IDLE 1 RETRYCOUNT 1 FORCE LASTID 1\nXACKDEL s g IDS 1 1\n")
	b := adaptertest.Start(quiet{f}, "sync: 1h\nadapters: ["+item+"]", resp.Type)
	f.Fuzz(func(t *testing.T, commands string) {
		c := resptest.Dial(t, b.Addr())
		c.SendRaw("FLUSHALL\nXADD s 1 n v\nXGROUP CREATE s g 0\nXREADGROUP GROUP g c STREAMS s >\n" + commands)
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, c.Conn)
		resptest.Dial(t, b.Addr()).Expect("PING", "+PONG")
	})
}

// quiet keeps the broker from logging to a testing.F while its target runs.
type quiet struct{ testing.TB }

func (quiet) Output() io.Writer { return io.Discard }
