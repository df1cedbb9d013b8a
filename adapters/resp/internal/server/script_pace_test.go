package server

import (
	"testing"
	"time"
)

func TestPauseAfterASlowScript(t *testing.T) {
	const ms = time.Millisecond
	start := time.Unix(1000, 0)
	for _, c := range []struct{ took, counted, want time.Duration }{
		{10 * ms, 10 * ms, ms},
		{100 * ms, 100 * ms, 100 * ms},
		{time.Second, time.Second, 10 * time.Second},
		{2 * time.Second, 2 * time.Second, 10 * time.Second}, // an EXEC
		{time.Second, 100 * ms, 900 * ms},                    // a slow disk
		{time.Hour, 25 * ms, 250 * ms},                       // a suspended machine
	} {
		var p pace
		end := start.Add(c.took)
		p.note(start, end, c.counted, time.Second)
		if slow, quick := p.left(end, true), p.left(end, false); slow != c.want || quick != 0 {
			t.Errorf("%+v: slow scripts pause for %v, and quick ones for %v", c, slow, quick)
		}
		again := end.Add(c.took)
		p.note(end, again, c.counted, time.Second)
		if got := p.left(again, false); got != 2*c.want {
			t.Errorf("%+v: after a second run in the pause, quick scripts pause for %v", c, got)
		}
	}
}
