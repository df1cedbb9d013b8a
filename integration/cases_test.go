package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// streamCase is a file in testdata/cases. Its lines are:
//
//	# the fault that the case guards against
//	redis differs     Redis 8.8 has that fault
//	XLEN s            a command, split at spaces
//	  :0              its RESP2 reply as resptest shows it; <any> is any number
//	restart
type streamCase struct {
	name         string
	redisDiffers bool
	steps        []caseStep
}

type caseStep struct {
	line           int
	command, reply string
}

func (s caseStep) isRestart() bool { return s.command == "restart" }

func TestCases(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Run("as written", func(t *testing.T) { c.play(t, caseField, false) })
			t.Run("killed after every command", func(t *testing.T) { c.play(t, caseField, true) })
			t.Run("each entry in its own block", func(t *testing.T) { c.play(t, strings.Repeat("n", 40<<10), false) })
		})
	}
}

// TestCasesHoldForRedis keeps the cases honest.
func TestCasesHoldForRedis(t *testing.T) {
	redis := testserver.Redis(t)
	for _, c := range readCases(t) {
		if c.redisDiffers {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			conn := resptest.Dial(t, redis)
			conn.Expect("FLUSHALL", "+OK")
			for _, step := range c.steps {
				step.check(t, conn, caseField)
			}
		})
	}
}

// caseField is the name of the one field that the cases' entries have.
const caseField = "n"

func (c streamCase) play(t *testing.T, field string, alwaysKill bool) {
	w := startWeir(t, respOnly)
	conn := w.dial()
	for _, step := range c.steps {
		if step.isRestart() {
			stopCleanly(t, w)
		} else if step.check(t, conn, field); alwaysKill {
			w.Kill()
		}
		if w.Exited() {
			w.start()
			conn = w.dial()
		}
	}
}

// check sends the command with field in place of caseField.
func (s caseStep) check(t *testing.T, conn *resptest.Conn, field string) {
	t.Helper()
	args := strings.Fields(s.command)
	if i := slices.Index(args, caseField); i >= 0 {
		args[i] = field
	}
	got := strings.ReplaceAll(conn.Do(args...).String(), field, caseField)
	want := strings.ReplaceAll(regexp.QuoteMeta(s.reply), "<any>", `\d+`)
	if !regexp.MustCompile("^" + want + "$").MatchString(got) {
		t.Fatalf("line %d: %s\n got %s\nwant %s", s.line, s.command, got, s.reply)
	}
}

func readCases(t *testing.T) (cases []streamCase) {
	t.Helper()
	paths, _ := filepath.Glob("testdata/cases/*.txt") // the pattern is well formed
	if len(paths) == 0 {
		t.Fatal("testdata/cases is empty")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		c := streamCase{name: strings.TrimSuffix(filepath.Base(path), ".txt")}
		for i, raw := range strings.Split(string(text), "\n") {
			switch line := strings.TrimSpace(raw); {
			case line == "" || line[0] == '#':
			case line == "redis differs":
				c.redisDiffers = true
			case raw[0] == ' ':
				c.steps[len(c.steps)-1].reply = line
			default:
				c.steps = append(c.steps, caseStep{line: i + 1, command: line})
			}
		}
		cases = append(cases, c)
	}
	return cases
}
