package broker

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
)

// Protocol is an adapter's side of a [Pump]: it parses one connection's requests, runs them, and encodes the output.
// T is an item of output. Encode runs on the writing goroutine, and the other methods on the reading one.
type Protocol[T any] interface {
	// Read is called when no request is queued. It reads once from in, and queues the requests that are then
	// complete. After an error, the queued requests still run, and then the connection ends.
	Read(in *Input) error
	// Prepare is called outside the shard's lock, before each call of Run. It handles the requests at the front of the
	// queue that need no Tx, or that have to wait, as a login does. It reports whether a request for Run is left.
	Prepare(ctx context.Context) (ready bool, _ error)
	// Run runs queued requests, in a Tx that acts for the client. It calls Tx.Step after each. It returns when the
	// queue is empty, when the next request is for Prepare, or when Tx.ShouldYield says so.
	Run(tx *Tx) error
	// End is called once, when no more requests will run. cause is the error of Read, Prepare or Run, or says that the
	// broker has stopped. End releases what the client had, and may queue last words for it.
	End(cause error)
	// Encode writes an item, once the Commit that it depends on has passed. No lock is held.
	Encode(out *Output, item *T)
}

// PumpOptions describes a Pump.
type PumpOptions struct {
	// Stream, if set, is read and written in place of the connection. It is for a protocol inside another.
	Stream io.ReadWriter
	// Head is input that has been read already.
	Head []byte
	// Limit is the bytes of unsent output at which the Outbox is full. Feeds pause then. The client's requests pause
	// when its replies alone reach the limit.
	Limit int
	// MaxPushed is the bytes of unsent output from Push at which the client is dropped as too slow.
	MaxPushed int
	// TooSlow is the reason that is logged then.
	TooSlow string
}

// Pump moves one connection's bytes. It reads requests, runs them without keeping others waiting long, and
// writes each reply once it is durable. Its Outbox takes the output, from any goroutine.
type Pump[T any] struct {
	*Outbox[T]
	// Broker acts for the client.
	Broker *Broker

	conn    *Conn
	opts    PumpOptions
	reading atomic.Bool
	dropped atomic.Bool
}

// NewPump returns the Pump for a connection.
func NewPump[T any](b *Broker, conn *Conn, opts PumpOptions) *Pump[T] {
	opts.Stream = cmp.Or[io.ReadWriter](opts.Stream, conn)
	return &Pump[T]{Outbox: NewOutbox[T](b, opts.Limit), Broker: b.For(conn), conn: conn, opts: opts}
}

// Push queues output that the client did not ask for, and whose sender cannot wait. If the client is too far behind,
// Push disconnects it instead. It reports true for the one call that does so.
func (p *Pump[T]) Push(item T, size int, after Commit) (dropped bool) {
	if _, pushed := p.Size(); pushed < p.opts.MaxPushed {
		p.Outbox.Push(item, size, after)
		return false
	}
	p.Close() // so that nothing follows the item that is left out
	if dropped = !p.dropped.Swap(true); dropped {
		p.conn.Drop(p.opts.TooSlow)
	}
	return dropped
}

// Run serves the connection, and returns the cause that it gave to End. By then all output has been written, or
// has failed. Closing the Outbox from anywhere ends the connection too, after the output that is queued. The caller
// closes the connection afterwards, and usually calls its Linger first.
//
// ctx is that of the adapter's Serve. Requests that were read before it ended are still answered.
func (p *Pump[T]) Run(ctx context.Context, protocol Protocol[T]) error {
	p.reading.Store(true)
	written := make(chan struct{})
	go func() {
		defer close(written)
		p.write(protocol)
	}()
	err := p.read(ctx, protocol)
	p.reading.Store(false)
	protocol.End(err)
	p.Close()
	<-written
	return err
}

func (p *Pump[T]) read(ctx context.Context, protocol Protocol[T]) error {
	in := &Input{conn: p.conn, from: p.opts.Stream, data: p.opts.Head}
	for {
		readErr := protocol.Read(in)
		if err := cmp.Or(p.runQueued(ctx, protocol), readErr); err != nil {
			return err
		}
	}
}

func (p *Pump[T]) runQueued(ctx context.Context, protocol Protocol[T]) error {
	for {
		if total, pushed := p.Size(); total-pushed >= p.opts.Limit {
			// The client is not reading its replies. If it is dropped meanwhile, its queued requests do not run.
			if err := p.WaitRoom(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
		ready, err := protocol.Prepare(ctx)
		if err != nil || !ready {
			return err
		}
		_, stopped := p.Broker.Submit(func(tx *Tx) { err = protocol.Run(tx) })
		if err = cmp.Or(stopped, err); err != nil {
			return err
		}
	}
}

func (p *Pump[T]) write(protocol Protocol[T]) {
	out := &Output{to: p.opts.Stream}
	for batch := range p.Batches() {
		out.begin()
		for i := 0; i < len(batch) && out.Spill(); i++ {
			protocol.Encode(out, &batch[i])
		}
		if !out.finish() {
			break
		}
	}
	if p.reading.Load() {
		p.conn.StopReading()
	}
}
