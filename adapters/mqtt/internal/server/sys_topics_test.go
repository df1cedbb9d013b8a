package server

import (
	"math"
	"testing"
	"time"
)

func TestALoadDoesNotDependOnHowOftenASteadyCounterIsRead(t *testing.T) {
	want := 120 * (1 - 1/math.E) // after one window at 120 a minute
	for _, reads := range []int64{1, 6, 600} {
		var l load
		for i := int64(1); i <= reads; i++ {
			l.advance(600*i/reads, 5*time.Minute/time.Duration(reads), 5*time.Minute)
		}
		if math.Abs(l.perMinute-want) > 1e-6 {
			t.Errorf("%d reads: got %v, want %v", reads, l.perMinute, want)
		}
	}
}
