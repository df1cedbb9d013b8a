package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestFindAndPositions(t *testing.T) {
	shareBroker(t, map[string]func(incident){
		"find": func(i incident) {
			i.Do("XADD", "logs", "1", "sku", "A-7", "note", "Timed out, retry=3")
			i.Do("XADD", "logs", "2", "sku", "A-70", "order id", "\x1b[2J")
			i.Do("XADD", "logs", "3", "sku", "")
			viewer := i.as("viewer")
			for _, flags := range []string{"", " --json"} {
				want := viewer.sh("tail logs --until 2-0" + flags).prints(`[^\n]*A-7[^\n]*\n[^\n]*A-70[^\n]*`)
				viewer.sh("find logs a-7 --yes" + flags).prints(regexp.QuoteMeta(want))
			}
			viewer.sh("find logs sku=A-7").prints(`1-0 [^\n]*`)
			viewer.sh("find logs sku=").prints(`3-0 sku=""`)
			viewer.sh("find logs --text retry=3").prints(`1-0 [^\n]*`)
			viewer.run("find", "logs", "out, retry=3").prints(`1-0 [^\n]*`)
			viewer.run("find", "logs", "--field", "order id", "\x1b[2J").prints(`2-0 sku=A-70 "order id"="\\x1b\[2J"`)
			for line, note := range map[string]string{"find logs retry=3": "add --text", "find logs sku -n 1": "--since 1-1"} {
				if r := viewer.sh(line); r.code != 0 || !strings.Contains(r.err, note) {
					i.Errorf("%s gave %+v", line, r)
				}
			}
			viewer.sh("find missing x").fails("there is no stream")
			viewer.sh("tail missing --until end").fails("there is no stream")
			i.as("guest").sh("find logs x").fails("a user with that right")
		},
		"cancel": func(i incident) {
			i.pipe(strings.Repeat(`{"a":"`+strings.Repeat("x", 1000)+"\"}\n", 1000), "publish", "large").prints(".*")
			cmd := i.command("find", "large", "x")
			out, wait := i.pipeFrom(cmd)
			_, err := io.ReadFull(out, make([]byte, 10)) // the rest does not fit in the pipe, so the search waits
			i.ok(err)
			i.ok(cmd.Process.Signal(os.Interrupt))
			_, err = io.Copy(io.Discard, out)
			i.ok(err)
			wait().fails("the search was cancelled")
		},
		"times": func(i incident) {
			noon := time.Date(2025, 7, 1, 10, 0, 0, 500e6, time.UTC) // in Berlin
			for n, at := range []time.Time{noon, noon.Add(time.Minute), noon.Add(time.Hour), time.Now()} {
				i.Do("XADD", "timed", fmt.Sprint(at.UnixMilli()), "n", fmt.Sprint(n+1))
			}
			berlin := i.with("TZ=Europe/Berlin")
			berlin.sh("group create timed g --start 2025-07-01 12:01").prints("Created.*")
			i.Do("XREADGROUP", "GROUP", "g", "ann", "STREAMS", "timed", ">")
			const printed = "2025-07-01 12:01:00 CEST"
			berlin.sh("pending timed g --until 2025-07-01 12:59").prints(`ID .* ADDED\n\S+ ann \S+ 1 ` + printed)
			berlin.run("tail", "timed", "--since", printed, "--until", printed).prints(`\S+ n=2`)
			berlin.sh("find timed --since " + printed + " --until 2025-07-01 13:00 n").prints(`\S+ n=2\n\S+ n=3`)
			berlin.sh("tail timed --since 2025-07-01T10:01:00.5Z -n 1").prints(`\S+ n=2`)
			berlin.sh("tail timed --after 2025-07-01T10:01:00.5Z --until end -n 1").prints(`\S+ n=3`)
			berlin.sh("tail timed --since 2d -n 1").prints(`\S+ n=4`)
			berlin.sh("tail timed --until 2025-07-01").prints(`\S+ n=1\n\S+ n=2\n\S+ n=3`)
			berlin.sh("redrive timed --start 2025-07-01 12:01 --end 2d --json").prints(`{"count":0,"skipped":2}`)
			berlin.sh("stream trim timed --before 2025-10-26 02:30 --yes").fails("happened twice", "daylight saving", "02:30:00+02:00")
			berlin.sh("group seek timed g --to 2025-03-30 02:30 --yes").fails("does not exist", "daylight saving")
			berlin.sh("stream trim timed --before " + printed + " --yes").prints(`Removed 1 entry .*`)
			i.Expect("XLEN timed", ":3")
		},
	})
}
