package broker

import (
	"io"
	"math/bits"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/poll"
)

// An Input's buffer starts at leastInput, and doubles while reads fill it. It grows beyond usualInput only for as
// long as one request needs that. So a length that a client merely claims costs no memory. A buffer above
// budget.FreeInput counts towards max_client_memory, and is given up when the client is idle.
const (
	leastInput = 1 << 10
	usualInput = 256 << 10
	hugeInput  = 32 << 20
)

// inputBuffers has the buffers of up to usualInput bytes, by the logarithm of their size.
var inputBuffers [19]sync.Pool

// Input holds the bytes that a client has sent, until they make whole requests.
type Input struct {
	// Timeout, if not zero, is how long each read may wait. After that it fails with os.ErrDeadlineExceeded, and may
	// be tried again.
	Timeout time.Duration
	// Declared is the length that the unfinished request is known to reach, or 0. It allocates nothing. While
	// max_client_memory is used up, it keeps a long request from taking the room that is kept for short ones.
	Declared int

	conn  *Conn
	from  io.Reader
	timed bool // a deadline is set
	// unfinished says that the latest read found no input, on an event loop. The next continues it, with its deadline.
	unfinished bool
	data       []byte
	start      int

	account  *budget.Account // nil without a Pump
	pooled   *[]byte         // data, if that is from inputBuffers
	counted  bool            // data counts in account
	reserved bool            // account has more for the unfinished request
	polled   bool            // reads do not wait
	peak     int             // the most bytes in data since the client was last idle
	usual    int             // the size that sufficed before that
}

// NewInput returns an Input for a connection that has no Pump, such as an Attendant's. Its Timeout must stay zero.
func NewInput(from io.Reader) *Input { return &Input{from: from} }

// Bytes returns what has been read and not cut off. The memory stays valid until the next Fill.
func (in *Input) Bytes() []byte { return in.data[in.start:] }

// Cut removes the first n bytes.
func (in *Input) Cut(n int) { in.start += n }

// Fill reads once, and adds the result to Bytes. limit is the size of the largest request. The caller must refuse
// a larger one instead of calling Fill again.
//
// A large request may have to wait for room in max_client_memory.
func (in *Input) Fill(limit int) error {
	size := cap(in.data)
	if err := in.makeRoom(limit); err != nil {
		return err
	} else if size >= hugeInput && cap(in.data) != size {
		in.returnMemory(size)
	}
	halfRead := in.counted && len(in.data) > 0
	if halfRead {
		in.account.Reading.Begin(time.Now())
	}
	n, err := in.Read(in.data[len(in.data):cap(in.data)])
	in.data = in.data[:len(in.data)+n]
	in.peak, in.polled = max(in.peak, len(in.data)), in.polled || in.unfinished
	if halfRead && !in.unfinished {
		in.account.Reading.End(n)
	} else if in.counted && !halfRead && in.unfinished {
		in.rest(0)
	}
	if n > 0 {
		return nil // the next read meets any error again
	}
	return err
}

// returnMemory gives a former buffer of size bytes back to the system. No later buffer fits in its place, so it would
// stay resident beside them. That takes a whole collection, so it is left out for less than an eighth of the live heap.
func (in *Input) returnMemory(size int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); uint64(size) < live[0].Value.Uint64()/8 {
		return
	} else if in.conn != nil {
		in.conn.WillWait()
	}
	debug.FreeOSMemory()
}

// makeRoom moves Bytes to the start of a buffer that has room behind them.
func (in *Input) makeRoom(limit int) error {
	left, size := len(in.Bytes()), cap(in.data)
	if in.counted && in.start > 0 { // a request has completed
		if in.account.Reading.Reset(); in.reserved {
			in.reserved = false
			in.account.ShrinkInput(size)
		}
	}
	larger, filled := max(min(2*size, limit), leastInput, left+1), len(in.data) == size
	switch {
	case filled && size < usualInput && in.tryResize(max(larger, in.usual)):
	case left == size:
		return in.grow(larger)
	case in.counted && left == 0 && !filled && !in.polled: // the read may wait for long
		in.rest(budget.FreeInput)
	case size > 2*usualInput && in.start > 0 && left < usualInput/2:
		in.shrink(usualInput)
	case in.start > 0:
		in.data, in.start = append(in.data[:0], in.Bytes()...), 0
	}
	return nil
}

func (in *Input) tryResize(size int) bool {
	counts := size > budget.FreeInput && in.account != nil
	if counts && !in.account.TryInput(size) {
		return false
	}
	in.counted = in.counted || counts
	in.resize(size)
	return true
}

func (in *Input) grow(size int) error {
	if in.tryResize(size) {
		return nil
	}
	if in.counted = true; !in.account.TryReserve(size, in.Declared) {
		in.conn.WillWait()
		if in.reserved = true; in.account.GrowInput(size) != nil {
			return ErrClosed
		}
	}
	in.resize(size)
	return nil
}

// rest gives up a large buffer that is empty, and notes the size that the client's next requests may need.
func (in *Input) rest(keep int) {
	in.usual, in.peak = min(1<<bits.Len(uint(in.peak)), usualInput), 0
	in.shrink(keep)
}

func (in *Input) shrink(size int) {
	if in.resize(size); !in.counted {
		return
	} else if in.counted = size > budget.FreeInput; !in.counted {
		size = 0
	}
	in.account.ShrinkInput(size)
}

// resize moves Bytes to a buffer of size bytes.
func (in *Input) resize(size int) {
	rest, former := in.Bytes(), in.pooled
	if in.pooled = nil; size > 0 && size <= usualInput && size&(size-1) == 0 {
		if in.pooled, _ = inputBuffers[bits.TrailingZeros(uint(size))].Get().(*[]byte); in.pooled == nil {
			in.pooled = new(make([]byte, 0, size))
		}
		in.data = append(*in.pooled, rest...)
	} else {
		in.data = append(make([]byte, 0, size), rest...)
	}
	if in.start = 0; former != nil {
		inputBuffers[bits.TrailingZeros(uint(cap(*former)))].Put(former)
	}
}

// close frees the buffer. It does not go to a pool, because requests may still refer to it.
func (in *Input) close() {
	in.data, in.start, in.pooled = nil, 0, nil
	in.account.Reading.Reset()
	in.shrink(0)
}

// Read reads from the client, and bypasses Bytes. It is for a protocol whose library has a buffer of its own.
func (in *Input) Read(p []byte) (int, error) {
	if in.unfinished {
		return in.read(p)
	} else if in.Timeout > 0 {
		_ = in.conn.SetReadDeadline(time.Now().Add(in.Timeout)) // a closed socket fails the read too
	} else if in.timed {
		_ = in.conn.SetReadDeadline(time.Time{}) // likewise
	}
	in.timed = in.Timeout > 0
	return in.read(p)
}

func (in *Input) read(p []byte) (int, error) {
	n, err := in.from.Read(p)
	in.unfinished = err == poll.ErrWouldBlock //nolint:errorlint // it is never wrapped
	return n, err
}
