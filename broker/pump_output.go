package broker

import (
	"io"
	"sync"

	"github.com/weirmq/weir/broker/internal/budget"
)

// spillSize is the amount of output at which it is written without waiting for more.
const spillSize = 128 << 10

// smallOutput is the largest buffer that does not count towards max_client_memory.
const smallOutput = 16 << 10

// There are two pools, so that a client that stalls on a short write does not hold a large buffer.
var smallBuffers, largeBuffers = sync.Pool{New: newBuffer}, sync.Pool{New: newBuffer}

func newBuffer() any { return new([]byte) }

// Output gathers encoded items, so that many share one write to the socket. An idle connection holds no buffer.
type Output struct {
	// Buf is where Encode appends.
	Buf []byte

	to      io.Writer
	account *budget.Account
	spiller func([]byte) []byte
	pooled  *[]byte
	written int  // of the present batch, or else of the latest
	large   bool // Buf came from largeBuffers or has gone there
	failed  bool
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

// Spiller returns Spill for code that appends to a slice. The function takes Buf with what has been appended, and
// returns the slice to go on with.
func (o *Output) Spiller() func([]byte) []byte {
	if o.spiller == nil {
		o.spiller = func(buf []byte) []byte {
			o.Buf = buf
			o.Spill()
			return o.Buf
		}
	}
	return o.spiller
}

func (o *Output) begin() {
	o.large = o.large && o.written > smallOutput/4
	o.pooled = o.pool().Get().(*[]byte)
	o.Buf, o.written = *o.pooled, 0
}

func (o *Output) pool() *sync.Pool {
	if o.large {
		return &largeBuffers
	}
	return &smallBuffers
}

// finish writes the rest, gives the buffer back, and reports whether every write has succeeded.
func (o *Output) finish() bool {
	o.flush()
	if o.large = cap(o.Buf) > smallOutput; cap(o.Buf) <= 4*spillSize {
		*o.pooled = o.Buf
		o.pool().Put(o.pooled)
	}
	o.Buf, o.pooled = nil, nil
	return !o.failed
}

func (o *Output) flush() {
	o.write(o.Buf)
	o.Buf = o.Buf[:0]
}

func (o *Output) write(p []byte) {
	if o.failed || len(p) == 0 {
		return
	} else if size := cap(o.Buf); size > smallOutput && !o.Gathers() {
		o.account.Hold(size)
		defer o.account.Hold(-size)
	}
	_, err := o.to.Write(p)
	o.failed, o.written = err != nil, o.written+len(p)
}
