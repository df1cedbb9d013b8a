package integration

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// tutorialClients makes the tutorial's commands use the test's binary and ports.
const tutorialClients = `
weir() { "$TUTORIAL_WEIR" "$@"; }
redis-cli() { command redis-cli --no-raw -p "$RESP_PORT" "$@"; }
mosquitto_pub() { command mosquitto_pub -h 127.0.0.1 -p "$MQTT_PORT" "$@"; }
mosquitto_sub() { command mosquitto_sub -h 127.0.0.1 -p "$MQTT_PORT" "$@"; }
`

var (
	loopbackPort = regexp.MustCompile(`127\.0\.0\.1:\d+`)
	generatedID  = regexp.MustCompile(`\b\d{13}-\d+\b`)
	shownTime    = regexp.MustCompile(`\b([\d.]+(ms|s|m|h))+\b`)
	logLine      = regexp.MustCompile(`(?m)^time=.*\n`)
	padding      = regexp.MustCompile(`(\S) +`)
)

// TestTutorial runs the commands of docs/tutorial.md in order, and compares what each
// prints with the page. The test itself starts and signals Weir, so that none is left running.
func TestTutorial(t *testing.T) {
	bash := testserver.Program(t, "bash")
	for _, name := range []string{"redis-cli", "mosquitto_pub", "mosquitto_sub"} {
		testserver.Program(t, name)
	}
	page, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	yaml := loopbackPort.ReplaceAllString(fencedBlocks(t, string(page), "yaml"), "127.0.0.1:0")
	w := &weir{t: t, dir: folderWith(t, yaml)}

	for _, step := range strings.Split("\n"+fencedBlocks(t, string(page), "console"), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		want := withoutVaryingParts(shown)
		switch command {
		case "weir serve &":
			w.start()
			expectEqual(t, command, withoutVaryingParts(w.Output()), want)
		case "kill -9 $!":
			w.Kill()
		case "kill $!":
			expectEqual(t, "the exit code", w.Stop(), 0)
		case "weir groups orders":
			// mosquitto_sub exits without knowing whether Weir has read its last acknowledgement.
			testserver.Eventually(t, command+" to print\n"+want, func() bool {
				return runTutorialCommand(w, bash, command) == want
			})
		default:
			if got := runTutorialCommand(w, bash, command); got != want {
				t.Fatalf("%s printed\n%s\nand the tutorial shows\n%s", command, got, want)
			}
		}
	}
	expectEqual(t, "whether the tutorial stopped Weir", w.Exited(), true)
}

// fencedBlocks joins a page's code blocks of one language.
func fencedBlocks(t *testing.T, page, language string) string {
	t.Helper()
	var text strings.Builder
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		text.WriteString(block[1])
	}
	if text.Len() == 0 {
		t.Fatalf("the page has no %s block", language)
	}
	return text.String()
}

func runTutorialCommand(w *weir, bash, command string) string {
	w.t.Helper()
	_, resp, _ := net.SplitHostPort(w.addr("resp"))
	_, mqtt, _ := net.SplitHostPort(w.addr("mqtt"))
	shell := program{dir: w.dir, env: []string{
		"TUTORIAL_WEIR=" + testserver.Weir(w.t), "WEIR_URL=http://" + w.addr("admin"), "RESP_PORT=" + resp, "MQTT_PORT=" + mqtt,
	}}
	return withoutVaryingParts(shell.succeed(w.t, bash, "-c", tutorialClients+command))
}

// withoutVaryingParts removes what differs between runs, and the column widths that depend on it.
func withoutVaryingParts(output string) string {
	output = logLine.ReplaceAllString(output, "")
	output = loopbackPort.ReplaceAllString(output, "<address>")
	output = generatedID.ReplaceAllString(output, "<id>")
	output = shownTime.ReplaceAllString(output, "<time>")
	return strings.TrimSpace(padding.ReplaceAllString(output, "$1 "))
}
