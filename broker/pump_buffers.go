package broker

import (
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/poll"
)

// An Input's buffer starts at leastInput, and doubles while reads fill it. It grows beyond usualInput only for as
// long as one request needs that. So a length that a client merely claims costs no memory.
const (
	leastInput = 1 << 10
	usualInput = 256 << 10
	hugeInput  = 32 << 20
)

// Input holds the bytes that a client has sent, until they make whole requests.
type Input struct {
	// Timeout, if not zero, is how long each read may wait. After that it fails with os.ErrDeadlineExceeded, and may
	// be tried again.
	Timeout time.Duration

	conn  *Conn
	from  io.Reader
	timed bool // a deadline is set
	// unfinished says that the latest read found no input, on an event loop. The next continues it, with its deadline.
	unfinished bool
	data       []byte
	start      int
}

// NewInput returns an Input for a connection that has no Pump, such as an Attendant's. Its Timeout must stay zero.
func NewInput(from io.Reader) *Input { return &Input{from: from} }

// Bytes returns what has been read and not cut off. The memory stays valid until the next Fill.
func (in *Input) Bytes() []byte { return in.data[in.start:] }

// Cut removes the first n bytes.
func (in *Input) Cut(n int) { in.start += n }

// Fill reads once, and adds the result to Bytes. limit is the size of the largest request. The caller must refuse
// a larger one instead of calling Fill again.
func (in *Input) Fill(limit int) error {
	rest, size := in.Bytes(), cap(in.data)
	switch {
	case len(rest) == size || len(in.data) == size && size < usualInput:
		in.data = append(make([]byte, 0, max(min(2*size, limit), leastInput, len(rest)+1)), rest...)
	case size > 2*usualInput && in.start > 0 && len(rest) < usualInput/2:
		in.data = append(make([]byte, 0, usualInput), rest...)
	case in.start > 0:
		in.data = append(in.data[:0], rest...)
	}
	if size >= hugeInput && cap(in.data) != size {
		debug.FreeOSMemory() // no later buffer fits in the old one's place, so it would stay resident beside them
	}
	in.start = 0
	n, err := in.Read(in.data[len(in.data):cap(in.data)])
	in.data = in.data[:len(in.data)+n]
	if n > 0 {
		return nil // the next read meets any error again
	}
	return err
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

// spillSize is the amount of output at which it is written without waiting for more.
const spillSize = 128 << 10

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Output gathers encoded items, so that many share one write to the socket. An idle connection holds no buffer.
type Output struct {
	// Buf is where Encode appends.
	Buf []byte

	to     io.Writer
	pooled *[]byte
	failed bool
}

// Append adds bytes to the output. A large slice is written at once, without being copied.
func (o *Output) Append(p []byte) {
	if len(p) < spillSize/4 {
		o.Buf = append(o.Buf, p...)
		return
	}
	o.flush()
	o.write(p)
}

// Spill writes Buf if it has grown large, and reports whether the client can still be written to. Call it between
// the parts of a long item.
func (o *Output) Spill() bool {
	if len(o.Buf) >= spillSize {
		o.flush()
	}
	return !o.failed
}

func (o *Output) begin() {
	o.pooled = outputBuffers.Get().(*[]byte)
	o.Buf = *o.pooled
}

// finish writes the rest, gives the buffer back, and reports whether every write has succeeded.
func (o *Output) finish() bool {
	o.flush()
	if cap(o.Buf) <= 16*spillSize {
		*o.pooled = o.Buf
		outputBuffers.Put(o.pooled)
	}
	o.Buf, o.pooled = nil, nil
	return !o.failed
}

func (o *Output) flush() {
	o.write(o.Buf)
	o.Buf = o.Buf[:0]
}

func (o *Output) write(p []byte) {
	if !o.failed && len(p) > 0 {
		_, err := o.to.Write(p)
		o.failed = err != nil
	}
}
