package server

import (
	"runtime"
	"runtime/metrics"
)

// leastGarbage is the fewest bytes that are worth a collection.
const leastGarbage = 4 << 20

// garbageMeter counts the queued commands that an EXEC has finished with. While a transaction runs, it is in memory as
// commands, as a batch of the log, and as blocks. Collecting the commands early lets the blocks take their place.
// Left to itself, the collector would start only when nearly all of the blocks exist.
type garbageMeter struct{ bytes, due uint64 }

// add starts a collection in the background once the garbage is an eighth of the live heap. So the collector's work
// stays in proportion to the transaction.
func (m *garbageMeter) add(bytes int) {
	m.bytes += uint64(bytes)
	if m.bytes < max(m.due, leastGarbage) {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	m.due = live[0].Value.Uint64() / 8
	if m.bytes >= m.due {
		m.bytes = 0
		go runtime.GC()
	}
}
