package bridge

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestMaintainBacksOffAndLogsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, logged := newTestLog()
		ctx, stop := context.WithCancel(t.Context())
		var attempts []time.Time
		flaky := func(_ context.Context, up func()) error {
			switch attempts = append(attempts, time.Now()); len(attempts) {
			case 11:
				return errors.New("not authorised")
			case 12:
				logged.expect(t, "bridge connected", 0)
				up()
				<-time.After(stableAfter)
				attempts[11] = time.Now()
				return errors.New("reset")
			case 13:
				up()
				stop()
			}
			return errors.New("refused")
		}
		sound := func(ctx context.Context, up func()) error { up(); <-ctx.Done(); return ctx.Err() }
		Maintain(ctx, log, Link{"flaky", flaky}, Link{"sound", sound})

		for i, most := range map[int]time.Duration{0: shortestWait, 3: 8 * shortestWait, 9: longestWait, 11: shortestWait} {
			if wait := attempts[i+1].Sub(attempts[i]); wait < most/2 || wait > most {
				t.Errorf("wait %d was %v, want up to %v", i, wait, most)
			}
		}
		logged.expect(t, "link=flaky cause=refused", 1)
		logged.expect(t, `cause="not authorised"`, 1)
		logged.expect(t, `msg="bridge disconnected"`, 1)
		logged.expect(t, `msg="bridge connected"`, 2)
	})
}

func TestCountLimitsLinesAndLosesNoTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, logged := newTestLog()
		runFor := func(d time.Duration) {
			ctx, cancel := context.WithTimeout(t.Context(), d+time.Second)
			defer cancel()
			Maintain(ctx, log)
		}
		for range 1000 {
			log.WarnCounted("flood", "topic", strings.Repeat("x", 1000))
		}
		log.WarnCounted("other")
		logged.expect(t, "msg=flood", burst)
		logged.expect(t, "msg=other", 1)
		logged.expect(t, strings.Repeat("x", longestText+1), 0)

		runFor(reportEvery)
		logged.expect(t, "total=1000", 1)
		log.WarnCounted("flood")
		logged.expect(t, "total=1001", 0)
		runFor(2 * reportEvery)
		logged.expect(t, "total=1001", 1)
		log.WarnCounted("flood")
		logged.expect(t, "total=1002", 1)
	})
}
