package bridge

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// Silence is how long a remote that is being pinged may send nothing.
	Silence = time.Minute
	// perByteInTransit is added to that for each byte that the remote may not have read
	// yet, since buffers on the way hide its progress. It allows for 8 kbit/s.
	perByteInTransit = time.Millisecond
	// stallTimeout is how long the remote's TCP may take none of what was written.
	stallTimeout = 2 * time.Minute
	// writeChunk is how much is counted as written at a time.
	writeChunk = 64 << 10
	// moreThanPings is more bytes than pings and their answers bring during one wait.
	moreThanPings = 256
)

// These are the causes of waits that ran out.
var (
	ErrSilent   = errors.New("the remote has gone silent")
	errNoResult = errors.New("the remote did not answer")
)

// Socket is a connection to a remote whose time-outs count only time without progress,
// so that a message of any size gets through a slow link. Its owner pings the remote
// several times in each period of silence, and calls Confirm with the answers.
type Socket struct {
	net.Conn
	life context.Context
	gate func(life context.Context)

	received, written, confirmed atomic.Int64
	paused                       atomic.Bool
}

// SocketOptions varies NewSocket.
type SocketOptions struct {
	// Silence is the constant of that name, except in tests.
	Silence time.Duration
	// Gate, if set, is called before each read, and may pause reading until life ends.
	// That time does not count against the remote.
	Gate func(life context.Context)
}

// NewSocket closes conn when life ends, and calls abort if the remote goes silent.
func NewSocket(life context.Context, abort context.CancelCauseFunc, conn net.Conn, opts SocketOptions) *Socket {
	s := &Socket{Conn: conn, life: life, gate: opts.Gate}
	limitStalls(conn, stallTimeout)
	go func() {
		if s.awaitSilence(opts.Silence) {
			abort(ErrSilent)
		}
		_ = conn.Close()
	}()
	return s
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.gate != nil {
		s.paused.Store(true)
		s.gate(s.life)
		s.paused.Store(false)
	}
	n, err := s.Conn.Read(p)
	s.received.Add(int64(n))
	return n, err
}

func (s *Socket) Write(p []byte) (total int, _ error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		s.written.Add(int64(len(chunk)))
		n, err := s.Conn.Write(chunk)
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}

// Received returns how many bytes have been read.
func (s *Socket) Received() int64 { return s.received.Load() }

// Written returns how many bytes have been written, or are about to be.
func (s *Socket) Written() int64 { return s.written.Load() }

// Confirm notes that the remote has answered what ended at that value of Written.
func (s *Socket) Confirm(written int64) {
	for old := s.confirmed.Load(); old < written && !s.confirmed.CompareAndSwap(old, written); {
		old = s.confirmed.Load()
	}
}

// Confirmed returns how many bytes the remote is known to have read.
func (s *Socket) Confirmed() int64 { return s.confirmed.Load() }

// awaitSilence returns false if life ends first.
func (s *Socket) awaitSilence(limit time.Duration) bool {
	step := limit / 12
	var seen int64
	var quiet time.Duration // counted in steps, so that a suspended process blames nobody
	for tick := time.Tick(step); ; {
		select {
		case <-s.life.Done():
			return false
		case <-tick:
		}
		if received := s.received.Load(); received != seen || s.paused.Load() {
			seen, quiet = received, 0
		} else if quiet += step; quiet >= limit+time.Duration(s.Written()-s.Confirmed())*perByteInTransit {
			return true
		}
	}
}

// Patiently returns a context for awaiting an answer that may be large, or behind
// others. It ends after a period in which nothing but pings arrived, unless reading is paused.
func (s *Socket) Patiently(ctx context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	seen := s.received.Load()
	go func() {
		for tick := time.Tick(period); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			before := seen
			if seen = s.received.Load(); seen-before < moreThanPings && !s.paused.Load() {
				cancel(errNoResult)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
