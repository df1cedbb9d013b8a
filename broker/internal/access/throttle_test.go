package access

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailuresAreSlowedAndOthersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle throttle
		took := func(n int, from string, right bool) time.Duration {
			var attempts sync.WaitGroup
			start := time.Now()
			for range n {
				attempts.Go(func() {
					if ok, err := throttle.attempt(t.Context(), netip.MustParseAddr(from), "", func() bool { return right }); ok != right || err != nil {
						t.Errorf("got %v, %v", ok, err)
					}
				})
			}
			attempts.Wait()
			return time.Since(start)
		}
		for i, c := range []struct{ got, want time.Duration }{
			{took(1000, "2001:db8::1", true), 0},
			{took(failureBurst, "2001:db8::1", false), 0},
			{took(50, "2001:db8::2", false), 50 * failureInterval},
			{took(1, "192.0.2.1", false), 0},
			{took(1000, "2001:db8::1", true), failureInterval},
			{took(1, "2001:db8::1", false), 0},
		} {
			if c.got != c.want {
				t.Errorf("case %d took %v, want %v", i, c.got, c.want)
			}
		}
		if ok, _ := throttle.attempt(t.Context(), netip.MustParseAddr("2001:db8::1"), "other", func() bool { return true }); !ok {
			t.Error("another target was refused")
		}
		ctx, cancel := context.WithTimeout(t.Context(), failureInterval/2)
		defer cancel()
		if ok, err := throttle.attempt(ctx, netip.MustParseAddr("2001:db8::1"), "", func() bool { return true }); ok || err == nil {
			t.Errorf("got %v, %v, want the context's error", ok, err)
		}
	})
}
