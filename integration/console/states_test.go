package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestConsoleOutlastsARestart(t *testing.T) {
	t.Parallel()
	yaml := strings.Replace(listeners, "127.0.0.1:0", testserver.FreeAddr(t), 1)
	w := startWeir(t, yaml)
	b := openTab(t, w)
	b.load("")
	b.sees("No streams yet")
	b.press("Dead letters")
	b.sees("No group that you may see has a dead_letter")
	b.press("Bridges")
	b.sees("No bridges")

	b.visit("streams/log/tail")
	b.sees("Live 0 seen")
	w.do("XADD", "log", "1-0", "n", "before")
	b.sees("n before")
	w.Stop()
	b.sees("Disconnected from Weir.")
	w.start(yaml)
	w.do("XADD", "log", "2-0", "n", "after")
	b.sees("Live 2 seen", "2-0 n after 1-0 n before")
	b.lacks("Disconnected")

	w.Stop()
	testBridgesAndAFullDisk(w, b, yaml)
}

func testBridgesAndAFullDisk(w *weir, b *tab, yaml string) {
	remote := startWeir(w.t, listeners)
	w.start(yaml + fmt.Sprintf(`
  - {type: mqtt-bridge, name: plant, url: "tcp://%s", in: [{topic: "sensors/#", stream: telemetry}]}
limits: {min_free_disk: 1000TiB}
`, remote.addr("mqtt")))
	b.visit("bridges")
	b.sees("Weir is refusing new entries.", "plant Connected since ~ ~ ~ mqtt-bridge ~ 0", "plant In, from the remote telemetry")
	b.types("no such bridge")
	b.sees("Nothing matches the filter.")
	remote.Stop()
	b.press("Status")
	b.until(`document.querySelector(".finding.bad a[href*=bytes]")`)
	b.press("plant")
	b.sees("plant Disconnected since")
	b.until(`document.querySelector("[data-label='Last error']").textContent.length > 1`)
}
