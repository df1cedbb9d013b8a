package broker

import (
	"context"
	"slices"
)

// lenient is an adapter on the leader of a cluster, which goes on without it if it cannot open.
// Every node has the same adapters, so stopping would stop each in turn.
type lenient struct {
	Adapter
	opened bool
}

func leniently(adapters []Adapter) []Adapter {
	adapters = slices.Clone(adapters)
	for i, adapter := range adapters {
		if adapter != nil {
			adapters[i] = &lenient{Adapter: adapter}
		}
	}
	return adapters
}

func (a *lenient) Open(b *Broker) error {
	err := a.Adapter.Open(b)
	if a.opened = err == nil; a.opened {
		return nil
	} else if stopped := b.halted(); stopped != nil {
		return stopped
	}
	b.logger.Error("an adapter could not open, and this node leads without it; mend the cause, and then move leadership or restart the node",
		"adapter", b.cfg.Adapters[b.opening].Type, "error", err)
	for _, l := range b.allListeners() {
		if l.adapter == b.opening && !b.attendants[l.adapter] {
			go l.turnAway()
		}
	}
	return nil
}

func (a *lenient) Serve(ctx context.Context) error {
	if !a.opened {
		return nil
	}
	return a.Adapter.Serve(ctx)
}

// turnAway closes the connections that no adapter will take, until the listener is closed.
func (l *Listener) turnAway() {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		_ = conn.Close() // it may be closed already
	}
}
