package broker

import (
	"cmp"
	"context"

	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/poll"
	"github.com/weirmq/weir/broker/internal/shard"
)

// loopOutput is the most bytes of output that are encoded without detaching from the event loop. More than that
// is better done on another core.
const loopOutput = 64 << 10

// polledPump runs a Pump as three tasks of an event loop: one reads and runs requests, one commits, and one writes.
type polledPump[T any] struct {
	*Pump[T]
	ctx      context.Context
	protocol Protocol[T]
	socket   *poll.Socket

	in        *Input
	commit    *poll.Task
	readEnded bool
	cause     chan error // takes the reason why reading ended

	out        *Output
	writeEnded bool
	written    chan struct{}
}

// runPolled is Run, if the connection can move to an event loop. Otherwise it does nothing.
func (p *Pump[T]) runPolled(ctx context.Context, protocol Protocol[T]) (moved bool, err error) {
	pp := &polledPump[T]{
		Pump: p, ctx: ctx, protocol: protocol, in: p.newInput(), out: p.newOutput(),
		cause: make(chan error, 1), written: make(chan struct{}),
	}
	if pp.socket = listen.MoveToLoop(p.conn, pp.read, pp.write); pp.socket == nil {
		return false, nil
	}
	pp.commit = pp.socket.NewTask(poll.Idle, p.shard.CommitHere)
	shard.WakeWith(p.Outbox, pp.socket.Writer)
	pp.socket.Start()
	select {
	case err = <-pp.cause:
	case <-p.shard.Done():
		pp.socket.Writer.Wake() // it ends, and stops the reading
		err = <-pp.cause
	}
	pp.socket.ReadsWait = true
	p.end(protocol, err)
	<-pp.written
	return true, err
}

func (p *polledPump[T]) read() {
	for !p.readEnded {
		readErr := p.protocol.Read(p.in)
		if readErr == poll.ErrWouldBlock { //nolint:errorlint // see PumpOptions.Polled
			return
		} else if err := cmp.Or(p.runQueued(p.ctx, p.protocol, p.submit), readErr); err != nil {
			p.readEnded = true
			p.in.close()
			p.cause <- err
		} else if p.socket.Readable() {
			p.socket.Reader.Wake() // after the other connections have had their turn
			return
		}
	}
}

// submit leaves the commit until the loop has read from every client that is ready, so that they share one sync.
func (p *polledPump[T]) submit(fn func(*Tx)) error {
	defer p.commit.Wake()
	return p.shard.SubmitFromLoop(p.Broker.actor, p.socket.Reader, fn)
}

func (p *polledPump[T]) write() {
	if !p.writeEnded && !shard.Flush(p.Outbox, p.send) {
		p.writeEnded = true
		p.stopReading()
		close(p.written)
	}
}

func (p *polledPump[T]) send(batch []T, size int) bool {
	if size > loopOutput {
		p.socket.Writer.Detach()
	}
	return encodeAll(p.out, p.protocol, batch)
}
