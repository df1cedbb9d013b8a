package bridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ConnectTimeout is the time allowed for each stage of connecting: TCP, TLS and the login.
	ConnectTimeout = 10 * time.Second
	// Silence is how long a remote that is being pinged may send nothing.
	Silence = time.Minute
	// perByteInTransit is added to Silence for each byte that the remote may not have read yet, since buffers on the
	// way hide its progress. It allows for 8 kbit/s.
	perByteInTransit = time.Millisecond
	// stallTimeout is how long the remote's TCP may accept none of what was written.
	stallTimeout = 2 * time.Minute
	// shutdownGrace is how long a connection may last once the broker is stopping.
	shutdownGrace = time.Second
	// writeChunk is how much is counted as written at a time.
	writeChunk = 64 << 10
	// moreThanPings is more bytes than pings and their answers add up to in one period of WithIdleTimeout.
	moreThanPings = 256
)

// These are causes of a connection's or a wait's end.
var (
	// ErrClosed means that nothing was wrong.
	ErrClosed   = errors.New("the bridge closed the connection")
	ErrSilent   = errors.New("the remote has gone silent")
	errNoResult = errors.New("the remote did not answer")
)

// ConnectOptions describes a connection to Connect.
type ConnectOptions struct {
	Address string
	// Dial and Silence replace their defaults in tests.
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Silence time.Duration
	// BeforeRead, if set, is called before each read with the connection's context. It may block to pause reading.
	// That time does not count as the remote's silence.
	BeforeRead func(context.Context)
}

// Conn is a TCP connection to a remote. Its timeouts count only time without progress, so a message of any size
// gets through a slow link. Its owner pings the remote several times in each period of Silence, calls Confirm with
// the answers, and finally calls Shutdown.
type Conn struct {
	net.Conn
	ctx        context.Context
	abort      context.CancelCauseFunc
	running    sync.WaitGroup
	beforeRead func(context.Context)

	received, written, confirmed atomic.Int64
	paused                       atomic.Bool // beforeRead is running
}

// Connect dials and then calls login. When ctx ends, the connection is aborted: at once during the login, and within
// a second after it. So a hung remote does not delay the broker's shutdown.
func Connect(ctx context.Context, opts ConnectOptions, login func(*Conn) error) error {
	if opts.Dial == nil {
		opts.Dial = (&net.Dialer{Timeout: ConnectTimeout}).DialContext
	}
	socket, err := opts.Dial(ctx, "tcp", opts.Address)
	if err != nil {
		return err
	}
	limitStalls(socket, stallTimeout)
	c := &Conn{Conn: socket, beforeRead: opts.BeforeRead}
	c.ctx, c.abort = context.WithCancelCause(context.Background())
	c.Go(func() {
		c.watchSilence(cmp.Or(opts.Silence, Silence))
		_ = socket.Close() // a library may have closed it already
	})
	defer context.AfterFunc(ctx, func() { c.abort(ErrClosed) })()
	if err := login(c); err != nil {
		c.abort(err)
		return err
	}
	c.Go(func() {
		select {
		case <-ctx.Done():
			sleep(c.ctx, shutdownGrace)
			c.abort(ErrClosed)
		case <-c.ctx.Done():
		}
	})
	return nil
}

// Context ends with the connection, and its cause says why.
func (c *Conn) Context() context.Context { return c.ctx }

// Cause returns why the connection has ended, or nil while it is up.
func (c *Conn) Cause() error { return context.Cause(c.ctx) }

// Abort closes the socket at once. Only the first cause is kept.
func (c *Conn) Abort(cause error) { c.abort(cause) }

// Shutdown aborts the connection, and waits for the goroutines that Go and Every have started.
func (c *Conn) Shutdown() {
	c.abort(ErrClosed)
	c.running.Wait()
}

// Go runs fn on a goroutine. fn must return when the connection ends.
func (c *Conn) Go(fn func()) { c.running.Go(fn) }

// Every calls fn on a goroutine once in each period, until the connection ends.
func (c *Conn) Every(period time.Duration, fn func()) { c.Go(func() { every(c.ctx, period, fn) }) }

func (c *Conn) Read(p []byte) (int, error) {
	if c.beforeRead != nil {
		c.paused.Store(true)
		c.beforeRead(c.ctx)
		c.paused.Store(false)
	}
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (c *Conn) Write(p []byte) (total int, _ error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		c.written.Add(int64(len(chunk)))
		n, err := c.Conn.Write(chunk)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Received returns how many bytes have been read.
func (c *Conn) Received() int64 { return c.received.Load() }

// Written returns how many bytes have been written, or are about to be.
func (c *Conn) Written() int64 { return c.written.Load() }

// Confirm records that the remote has answered the request that ended at that value of Written.
func (c *Conn) Confirm(written int64) {
	for old := c.confirmed.Load(); old < written && !c.confirmed.CompareAndSwap(old, written); {
		old = c.confirmed.Load()
	}
}

// Confirmed returns how many bytes the remote is known to have read.
func (c *Conn) Confirmed() int64 { return c.confirmed.Load() }

// watchSilence aborts the connection if the remote goes silent. It returns when the connection has ended.
func (c *Conn) watchSilence(limit time.Duration) {
	step := limit / 12
	var seen int64
	var quiet time.Duration // counted in steps, so that time for which this process is suspended does not count
	every(c.ctx, step, func() {
		quiet += step
		if received := c.Received(); received != seen || c.paused.Load() {
			seen, quiet = received, 0
		} else if quiet >= limit+time.Duration(c.Written()-c.Confirmed())*perByteInTransit {
			c.abort(ErrSilent)
		}
	})
}

// WithIdleTimeout returns a context for awaiting an answer that may be large, or queued behind others. The context
// ends after a period in which only pings have arrived, unless reading is paused.
func (c *Conn) WithIdleTimeout(ctx context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	seen := c.Received()
	go every(ctx, period, func() {
		received := c.Received()
		if received-seen < moreThanPings && !c.paused.Load() {
			cancel(errNoResult)
		}
		seen = received
	})
	return ctx, func() { cancel(nil) }
}

// SocketCause rewrites a socket's error for the log. It drops the local port, so that one cause reads the same on
// every attempt and is logged once.
func SocketCause(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the remote closed the connection")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return op.Err
	}
	return err
}
