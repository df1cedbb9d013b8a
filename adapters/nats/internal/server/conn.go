package server

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	// maxLine is more than any operation takes apart from its payload.
	maxLine = 128 << 10
	// keptOps is the longest queue of operations whose memory is used again.
	keptOps = 8 << 10
)

// conn is a client's connection. It implements [broker.Protocol].
type conn struct {
	srv    *Server
	ctx    context.Context // ends when the server stops
	socket *broker.Conn
	pump   *broker.Pump[frame]
	user   *broker.User // set before the first operation runs, and never changed

	// These belong to the reading goroutine.
	parser      protocol.Parser
	need        int           // the size of the incomplete operation, if that is known
	ops         []protocol.Op // parsed from the latest read
	next        int           // the index of the first of ops that has not run
	pings       int           // sent since the client last sent anything
	options     options
	commit      broker.Commit // what everything that the client has published depends on
	acking      bool          // the current step has acknowledgements
	publication publication   // of the message that is being published
	mustDrain   bool          // its direct gets have filled its output, so its next operation waits for room
	fullPeer    *conn         // a subscriber whose output the latest Tx has filled, or nil

	mu      sync.Mutex               // guards the fields below, and the counts of each subscription
	headers bool                     // a copy of options.Headers, for the goroutines that send to the client
	subs    map[string]*subscription // by their IDs
	tokens  int                      // in the subjects of subs
	chunk   []byte                   // the memory of the latest frames
}

// Serve speaks NATS on a connection until either side ends it. The caller closes it.
func (srv *Server) Serve(ctx context.Context, socket *broker.Conn) {
	if socket.Greet(srv.info(socket)) != nil {
		return
	}
	c := &conn{srv: srv, ctx: ctx, socket: socket, options: options{Verbose: true, Pedantic: true, Echo: true}, subs: map[string]*subscription{}}
	c.pump = broker.NewPump[frame](srv.b, socket, broker.PumpOptions{
		Limit: fullBytes, MaxPushed: slowBytes, TooSlow: "it is a slow consumer, with 64 MiB unread", Polled: true,
	})
	_ = c.pump.Run(ctx, c) // End has dealt with the cause
	socket.Linger()
}

// Read parses the operations that one read completes. It pings a client that is silent.
func (c *conn) Read(in *broker.Input) error {
	clear(c.ops)
	c.ops, c.next = c.ops[:0], 0
	if cap(c.ops) > keptOps {
		c.ops = nil
	}
	in.Timeout, in.Declared = c.srv.pingEvery, c.need
	err := in.Fill(c.srv.maxPayload + maxLine)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return c.ping()
	} else if err != nil {
		return err
	}
	c.pings = 0
	for len(in.Bytes()) >= c.need {
		op, size, need, err := c.parser.Parse(in.Bytes(), c.srv.maxPayload)
		c.need = need
		if size == 0 {
			return err
		}
		in.Cut(size)
		if c.srv.domain != "" && op.Kind == protocol.Pub {
			op.Subject = c.srv.domain.Resolve(op.Subject) // first, so that rights apply to the result
		}
		c.ops = append(c.ops, op)
	}
	return nil
}

func (c *conn) ping() error {
	if c.pings == maxPings {
		return &protocol.Error{Text: "Stale Connection"}
	}
	c.pings++
	c.say("PING\r\n", 0)
	return nil
}

// needsTx reports whether an operation is for Run. A request to the JetStream API starts its own transactions.
func needsTx(op *protocol.Op) bool {
	return op.Kind == protocol.Pub && !jetstream.IsRequest(op.Subject) || op.Kind == protocol.Sub || op.Kind == protocol.Unsub
}

// Prepare handles CONNECT, PING, PONG and requests to the JetStream API.
func (c *conn) Prepare(ctx context.Context) (ready bool, err error) {
	if c.mustDrain {
		c.mustDrain = false
		c.socket.WillWait()
		err = c.pump.WaitRoom(context.WithoutCancel(ctx))
	}
	if c.fullPeer != nil {
		c.socket.WillWait()
		stall, cancel := context.WithTimeout(ctx, stallTime)
		_ = c.fullPeer.pump.WaitRoom(stall) // the publisher goes on either way
		cancel()
		c.fullPeer = nil
	}
	for ; c.next < len(c.ops) && err == nil; c.next++ {
		op := &c.ops[c.next]
		if err := c.admit(ctx, op); err != nil {
			return false, err
		} else if needsTx(op) {
			return true, nil
		}
		switch op.Kind {
		case protocol.Connect:
			err = c.setOptions(op.Payload)
		case protocol.Ping:
			// Clients flush with a PING. The earlier operations have run, so the messages that they caused are queued.
			c.say("PONG\r\n", c.commit)
		case protocol.Pub:
			c.confirm(c.commit)
			c.socket.WillWait()
			if c.srv.observers.Load() > 0 {
				_, _ = c.srv.b.Submit(func(tx *broker.Tx) { c.showToObservers(tx, op) }) // a stopped broker has no subscribers
			}
			commit := c.srv.jetStream.Request(ctx, c.srv.b.For(c.socket), jetstream.Inbox{User: c.user, Subject: op.Reply}, op.Subject, op.Payload)
			c.commit = max(c.commit, commit)
		}
	}
	return false, err
}

// Run handles PUB, SUB and UNSUB.
func (c *conn) Run(tx *broker.Tx) (err error) {
	for ; c.next < len(c.ops) && err == nil && !c.mustDrain && needsTx(&c.ops[c.next]) && !tx.ShouldYield(); c.next++ {
		switch op := &c.ops[c.next]; op.Kind {
		case protocol.Pub:
			err = c.publish(tx, op)
		case protocol.Sub:
			c.subscribe(tx, op)
		case protocol.Unsub:
			c.unsubscribe(tx, op)
		}
	}
	c.commit, c.acking = max(c.commit, tx.Commit()), false
	return err
}

// End tells the client about a fault in its input, and ends its subscriptions.
func (c *conn) End(cause error) {
	if fault, ok := errors.AsType[*protocol.Error](cause); ok {
		if c.socket.User().MayEnter() == nil { // a stranger must not be able to fill the log
			c.srv.b.Logger().Warn("dropped a client", "adapter", "nats", "client", c.socket.RemoteAddr().String(), "reason", fault.Text)
		}
		c.say(errorLine(fault.Text), 0)
	} else if errors.Is(cause, broker.ErrNoMemory) {
		c.say(errorLine(cause.Error()), 0)
	}
	if c.ctx.Err() != nil {
		c.socket.WillWait()
		c.srv.shutdown.Do(func() { _, _ = c.srv.b.Submit(c.srv.jetStream.Shutdown) }) // a stopped broker tells nobody
	}
	c.pump.Close() // so that its pulls get no more messages
	c.mu.Lock()
	subs := slices.Collect(maps.Values(c.subs))
	c.mu.Unlock()
	_ = c.pump.SubmitLast(func(tx *broker.Tx) { // a stopped broker has no subscribers
		for _, sub := range subs {
			sub.end(tx)
		}
	})
}
