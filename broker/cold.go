package broker

import "github.com/weirmq/weir/internal/storage/checkpoint"

// mostReadAheads is how many consumers' next blocks may be loading at once.
const mostReadAheads = 4

func (b *Broker) blockAccess() checkpoint.BlockAccess {
	slots := make(chan struct{}, mostReadAheads)
	return checkpoint.BlockAccess{
		Reader:    b.checkpoints.store,
		CacheSize: b.checkpoints.budget.cache,
		Outside:   b.loadOutside,
		Background: func(load func()) bool {
			select {
			case slots <- struct{}{}:
				go func() {
					load()
					<-slots
				}()
				return true
			default:
				return false
			}
		},
	}
}

// loadOutside lets go of b.mu while an operation's blocks load. A waiter's turn
// runs in the middle of somebody else's request, which must not wait for the
// disk either, so that is cut short instead.
func (b *Broker) loadOutside(load func()) {
	if b.waits.serving {
		panic(turnCutShort{load})
	}
	b.mu.Unlock()
	defer b.mu.Lock()
	load()
}

// turnCutShort is the panic that ends a waiter's turn before its first change.
type turnCutShort struct{ load func() }

// retryOnceLoaded gives w another turn when its blocks are in the cache.
func (b *Broker) retryOnceLoaded(w *Waiter, load func()) {
	w.loading = true
	go func() {
		load()
		_, _ = b.Submit(func(tx *Tx) { // a stopped broker has no waiters to serve
			w.loading, w.loaded = false, true
			tx.Wake(w)
		})
	}()
}
