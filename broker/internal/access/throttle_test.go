package access

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func newGuess() guess { return guess{account: new(account)} }

func TestFailuresAreSlowedAndOthersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle throttle
		took := func(n int, from string, right bool) time.Duration {
			var attempts sync.WaitGroup
			start := time.Now()
			for range n {
				attempts.Go(func() {
					want := map[bool]error{false: ErrBadLogin}[right]
					if err := throttle.attempt(t.Context(), netip.MustParseAddr(from), "", newGuess(), func() error { return want }); !errors.Is(err, want) {
						t.Errorf("got %v, want %v", err, want)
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
		if err := throttle.attempt(t.Context(), netip.MustParseAddr("2001:db8::1"), "other", newGuess(), func() error { return nil }); err != nil {
			t.Error("another target was refused")
		}
		ctx, cancel := context.WithTimeout(t.Context(), failureInterval/2)
		defer cancel()
		if err := throttle.attempt(ctx, netip.MustParseAddr("2001:db8::1"), "", newGuess(), func() error { return nil }); !errors.Is(err, ErrLoginsBusy) {
			t.Errorf("got %v, want ErrLoginsBusy", err)
		}
	})
}

func TestAnOldPasswordIsSlowedWithoutHoldingUpTheNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle throttle
		var devices sync.WaitGroup
		from, old, start, hashed := netip.MustParseAddr("192.0.2.1"), newGuess(), time.Now(), 0
		for range 100 {
			devices.Go(func() {
				if err := throttle.attempt(t.Context(), from, "shared", old, func() error { hashed++; return ErrBadLogin }); !errors.Is(err, ErrBadLogin) {
					t.Errorf("got %v", err)
				}
			})
		}
		synctest.Wait()
		right := newGuess()
		for _, want := range []error{ErrLoginsBusy, nil} { // one that was not checked is not known to be wrong
			if err := throttle.attempt(t.Context(), from, "shared", right, func() error { return want }); !errors.Is(err, want) || time.Since(start) > 0 {
				t.Errorf("got %v after %v, want %v at once", err, time.Since(start), want)
			}
		}
		devices.Wait()
		if want := (99 - failureBurst) * failureInterval; hashed != 1 || time.Since(start) != want {
			t.Errorf("%d were hashed in %v, want 1 in %v", hashed, time.Since(start), want)
		}
	})
}
