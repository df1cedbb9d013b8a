package iolock

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestHoldersTakeTurnsWhileTheFakeClockAdvances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		var holders sync.WaitGroup
		began := time.Now()
		for range 5 {
			holders.Go(func() {
				m.Lock()
				defer m.Unlock()
				time.Sleep(time.Second)
			})
		}
		holders.Wait()
		if took := time.Since(began); took != 5*time.Second {
			t.Fatalf("five holders of a second each took %v", took)
		}
	})
}
