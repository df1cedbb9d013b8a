package shard

import (
	"runtime"
	"testing"
)

func TestAHolderThatPassesTheLockOnDoesNotGetItBackFirst(t *testing.T) {
	var l lock
	for range 100 {
		l.Lock()
		served := false
		go func() {
			l.Lock()
			defer l.Unlock()
			served = true
		}()
		for l.queue.TryLock() { // until the other is waiting
			l.queue.Unlock()
			runtime.Gosched()
		}
		l.passOn()
		l.Unlock()
		if l.Lock(); !served {
			t.Fatal("the holder overtook the waiter")
		}
		l.Unlock()
	}
}
