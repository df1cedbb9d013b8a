package broker_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/weirmq/weir/broker"
)

func TestRequestThatIsSmallBesideTheHeapForcesNoCollection(t *testing.T) {
	const size = 32 << 20
	heap := make([]byte, 12*size)
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	in := broker.NewInput(bytes.NewReader(heap))
	for len(in.Bytes()) < size {
		expect(t, in.Fill(size), nil)
	}
	in.Cut(size)
	expect(t, in.Fill(size), nil)
	runtime.ReadMemStats(&after)
	expect(t, after.NumForcedGC, before.NumForcedGC)
	runtime.KeepAlive(heap)
}
