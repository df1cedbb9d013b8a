package broker

import "sync"

// SubmitLast is Submit for the transaction that releases what a departing client had. From the call on, Feeds give
// the client nothing more, so it does not get the entries that others give back.
//
// When thousands of clients leave together, only one of them at a time waits for the shard's lock. Other clients
// are then not queued behind them all.
func (p *Pump[T]) SubmitLast(fn func(*Tx)) error {
	p.leaving.Store(true)
	p.conn.WillWait()
	departures := &p.Broker.node.departures
	departures.Lock()
	admitNext := sync.OnceFunc(departures.Unlock)
	defer admitNext()
	_, err := p.Broker.Submit(func(tx *Tx) {
		admitNext()
		fn(tx)
	})
	return err
}

// RoomFor is that of the Outbox, but reports false once SubmitLast has been called.
func (p *Pump[T]) RoomFor(f *Feed) bool { return !p.leaving.Load() && p.Outbox.RoomFor(f) }
