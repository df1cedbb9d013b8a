package admin

import (
	"context"
	"sync"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// phase is the broker's state, as /readyz reports it.
type phase string

const (
	recovering phase = "recovering"
	ready      phase = "ready"
	stopping   phase = "stopping"
	leaderless phase = "leaderless"
)

// service is the server's access to the data, from one call of Open until Serve returns. A node of a cluster has a
// new service each time that it leads.
type service struct {
	b       *broker.Broker // has every right
	bridges *bridge.Registry
	started chan struct{}   // closed once ctx is set
	ctx     context.Context // Serve's
	// inUse is read-locked by each request that uses the service. Serve write-locks it for good at the end.
	inUse sync.RWMutex
}

func (s *server) Open(b *broker.Broker) error {
	s.current.Store(&service{b: b, bridges: bridge.RegistryOf(b), started: make(chan struct{})})
	if s.listener == nil {
		return s.bind()
	}
	return nil
}

func (s *server) Serve(ctx context.Context) error {
	svc := s.current.Load()
	svc.ctx = ctx
	close(svc.started)
	<-ctx.Done()
	svc.inUse.Lock()
	return nil
}

// phase may be called on a nil service. It waits for Serve to start, since the broker may be announced as ready
// before that.
func (s *service) phase() phase {
	if s == nil {
		return recovering
	}
	select {
	case <-s.started:
		if s.ctx.Err() == nil {
			return ready
		}
	case <-s.b.Done():
	}
	return stopping
}

// acquire returns the phase. If that is ready, Serve does not return until release is called.
func (s *service) acquire() phase {
	p := s.phase()
	if p == ready && !s.inUse.TryRLock() {
		return stopping
	}
	return p
}

func (s *service) release() { s.inUse.RUnlock() }
