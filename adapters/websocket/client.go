package websocket

import (
	"context"
	"errors"
	"io"
	"sync"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

// client is one connection, as a [broker.Protocol].
type client struct {
	link *link
	pump *broker.Pump[frame]

	// These belong to the reading goroutine.
	queue []request
	next  int // the first request in queue that has not run

	mu            sync.Mutex               // guards subscriptions, and is never held across a call on a Tx
	subscriptions map[string]*subscription // by ref.key
}

// serve returns when the connection has ended.
func serve(ctx context.Context, b *broker.Broker, l *link) {
	conn := l.socket.Conn
	stream := struct {
		io.Reader
		io.Writer
	}{conn, l}
	c := &client{link: l, subscriptions: map[string]*subscription{}}
	c.pump = broker.NewPump[frame](b, conn, broker.PumpOptions{Stream: stream, Limit: outboxBytes})
	cause := c.pump.Run(ctx, c)
	l.release()
	closing, isClose := errors.AsType[*gorilla.CloseError](cause)
	switch {
	case hasFailed(b):
		l.sendClose(gorilla.CloseInternalServerErr, "the broker has failed; unanswered requests may or may not have taken effect")
	case errors.Is(cause, broker.ErrNoMemory):
		l.sendClose(gorilla.CloseTryAgainLater, cause.Error())
	case isClose && closing.Code != gorilla.CloseAbnormalClosure:
		l.sendClose(closing.Code, closing.Text)
	case ctx.Err() != nil:
		l.sendClose(gorilla.CloseGoingAway, "the broker is shutting down")
	} // the library answers a protocol error itself
	conn.Linger()
}

// hasFailed reports whether the broker is done. In a normal shutdown, that happens only after the adapters have stopped.
func hasFailed(b *broker.Broker) bool {
	select {
	case <-b.Done():
		return true
	default:
		return false
	}
}

// Read waits for one request, and also queues those that have arrived whole behind it.
func (c *client) Read(in *broker.Input) error {
	c.link.socket.input = in
	clear(c.queue)
	c.queue, c.next = c.queue[:0], 0
	maxEntrySize := c.pump.Broker.Config().Limits.MaxEntrySize
	for more := true; more; more = c.link.hasWholeMessage() {
		text, err := c.link.receive()
		if err != nil {
			return err
		}
		c.queue = append(c.queue, parseRequest(text, maxEntrySize))
	}
	return nil
}

// Prepare answers malformed requests, pings and logins.
func (c *client) Prepare(ctx context.Context) (ready bool, _ error) {
	for ; c.next < len(c.queue); c.next++ {
		r := &c.queue[c.next]
		var err error
		switch {
		case r.needsTx():
			return true, nil
		case r.err != nil:
			err = r.err
		case r.op == opAuth:
			err = c.logIn(ctx, r)
		default:
			err = c.link.socket.User().MayEnter()
		}
		if errors.Is(err, broker.ErrNoRoom) {
			return false, &gorilla.CloseError{Code: gorilla.CloseTryAgainLater, Text: err.Error()}
		}
		c.reply(r, okFrame{ref: r.ref}, err, 0)
	}
	return false, nil
}

// Run runs requests without waiting for their commits.
func (c *client) Run(tx *broker.Tx) error {
	for ; c.next < len(c.queue) && c.queue[c.next].needsTx() && !tx.ShouldYield(); c.next++ {
		r := &c.queue[c.next]
		r.client = c
		reply, err := r.op.run(r, tx)
		c.reply(r, reply, err, tx.Commit())
		tx.Step()
	}
	return nil
}

// Encode appends a frame's text as one line, which link.Write sends as one message.
func (c *client) Encode(out *broker.Output, f *frame) {
	out.Buf = append((*f).appendTo(out.Buf, out.Spiller()), '\n')
}

// reply answers a request with f, or with err if there is one.
func (c *client) reply(r *request, f frame, err error, after broker.Commit) {
	if err != nil {
		f = errorFrame{ref: r.ref, problem: r.explain(err)}
	}
	c.send(f, after)
}

func (c *client) send(f frame, after broker.Commit) { c.pump.Put(f, f.size(), after) }
