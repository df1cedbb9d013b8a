package broker

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/weirmq/weir/broker/internal/shard"
)

// Protocol is an adapter's side of a [Pump]: it parses one connection's requests, runs them, and encodes the output.
// T is an item of output. Encode may run at the same time as the other methods, which run one after another.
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
	// Polled lets an event loop serve the connection, where the system has one and there is no TLS. That is much
	// faster, and asks two things of the Protocol. Its Read must return any error of the Input unchanged, with no
	// request queued and nothing lost, because it is called again when there is more input. And Prepare must call
	// Conn.WillWait before it waits for anything but a login. Stream must not buffer.
	Polled bool
}

// Pump moves one connection's bytes. It reads requests, runs them without keeping others waiting long, and
// writes each reply once it is durable. Its Outbox takes the output, from any goroutine.
type Pump[T any] struct {
	*Outbox[T]
	// Broker acts for the client.
	Broker *Broker

	shard   *shard.Shard
	conn    *Conn
	opts    PumpOptions
	leaving atomic.Bool
	reading atomic.Bool
	dropped atomic.Bool

	runRequests func(*Tx) // calls the Protocol's Run, and sets runErr; made once, so that a request allocates nothing
	runErr      error
	published   bool // the latest call of runRequests has sent messages to live subscribers
}

// NewPump returns the Pump for a connection.
func NewPump[T any](b *Broker, conn *Conn, opts PumpOptions) *Pump[T] {
	opts.Stream = cmp.Or[io.ReadWriter](opts.Stream, conn)
	s := b.latest().shard
	p := &Pump[T]{Outbox: shard.NewOutbox[T](s, opts.Limit), Broker: b.For(conn), shard: s, conn: conn, opts: opts}
	shard.ChargeTo(p.Outbox, conn.Account())
	return p
}

// Push queues output that the client did not ask for, and whose sender cannot wait. If the client is too far behind,
// Push disconnects it instead. It reports true for the one call that does so.
func (p *Pump[T]) Push(item T, size int, after Commit) (dropped bool) {
	dropped = p.DropIfSlow()
	p.Add(item, Cost{Size: size, Own: size, Pushed: true, Live: true}, after)
	return dropped
}

// DropIfSlow is the first half of Push, for a caller that goes on with Extend or Add.
func (p *Pump[T]) DropIfSlow() (dropped bool) {
	if _, pushed := p.Size(); pushed < p.opts.MaxPushed {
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
	p.runRequests = func(tx *Tx) {
		before := shard.Offered(tx)
		p.runErr = protocol.Run(tx)
		p.published = shard.Offered(tx) != before
	}
	if p.opts.Polled {
		if moved, err := p.runPolled(ctx, protocol); moved {
			return err
		}
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		p.write(protocol)
	}()
	err := p.read(ctx, protocol)
	p.end(protocol, err)
	<-written
	return err
}

func (p *Pump[T]) end(protocol Protocol[T], cause error) {
	p.reading.Store(false)
	protocol.End(cause)
	p.Close()
}

func (p *Pump[T]) newInput() *Input {
	return &Input{conn: p.conn, account: p.conn.Account(), from: p.opts.Stream, data: p.opts.Head}
}

func (p *Pump[T]) newOutput() *Output { return &Output{to: p.opts.Stream, account: p.conn.Account()} }

func (p *Pump[T]) read(ctx context.Context, protocol Protocol[T]) error {
	in := p.newInput()
	defer in.close()
	submit := func(fn func(*Tx)) error {
		_, err := p.Broker.Submit(fn)
		return err
	}
	for {
		readErr := protocol.Read(in)
		if err := cmp.Or(p.runQueued(ctx, protocol, submit), readErr); err != nil {
			return err
		}
	}
}

func (p *Pump[T]) runQueued(ctx context.Context, protocol Protocol[T], submit func(func(*Tx)) error) error {
	for {
		if total, pushed := p.Size(); total-pushed >= p.opts.Limit {
			// The client is not reading its replies. If it is dropped meanwhile, its queued requests do not run.
			p.conn.WillWait()
			if err := p.WaitRoom(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
		if p.conn.Account().Budget().Tight() {
			shard.AwaitBudget(p.Outbox, p.published, p.conn.WillWait)
		}
		p.published = false
		ready, err := protocol.Prepare(ctx)
		if err != nil || !ready {
			return err
		}
		stopped := submit(p.runRequests)
		if err = cmp.Or(stopped, p.runErr); err != nil {
			return err
		}
	}
}

func (p *Pump[T]) write(protocol Protocol[T]) {
	out := p.newOutput()
	for batch := range p.Batches() {
		if !encodeAll(out, protocol, batch) {
			break
		}
	}
	p.stopReading()
}

// encodeAll writes a batch, and reports whether the client can still be written to.
func encodeAll[T any](out *Output, protocol Protocol[T], batch []T) bool {
	out.begin()
	for i := 0; i < len(batch) && out.Spill(); i++ {
		protocol.Encode(out, &batch[i])
	}
	return out.finish()
}

// stopReading is called when nothing more will be written.
func (p *Pump[T]) stopReading() {
	if p.reading.Load() {
		p.conn.StopReading()
	}
}
