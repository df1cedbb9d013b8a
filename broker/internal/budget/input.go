package budget

import (
	"io"
	"net"
	"slices"
	"time"
)

const (
	// FreeInput is the input buffer that a connection may have without counting it.
	FreeInput = 16 << 10
	// reservation is the room that a request gets when it has had to wait. Otherwise all that wait would grow in
	// step, and none would complete.
	reservation = 8 << 20
)

// TryInput raises the Account's input to size bytes if there is plenty of room, and reports whether it has them.
func (a *Account) TryInput(size int) bool {
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	more := size - a.input
	if more > 0 && (a == b.overdrawn || b.input+more <= b.limit/2 && (more <= b.free() || b.input+more <= b.limit/8)) {
		a.setInput(size, 0)
	}
	return a.input >= size
}

// TryReserve is for when TryInput has failed. It takes the bytes from a reserve of an eighth of the limit, on top of
// the limit, so that short requests do not wait for long ones that arrive slowly. declared is the length that the
// request is known to reach, or 0. The longer the request, the more of the reserve it must leave to shorter ones.
func (a *Account) TryReserve(size, declared int) bool {
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	if left := b.limit/8 - (b.reserve - a.reserve) - size; max(size, declared) > left/8 {
		return false
	}
	a.setInput(size, size)
	return true
}

// GrowInput is for a request that needs size bytes, when TryReserve has failed too. It waits for room. It fails only
// after Cancel.
func (a *Account) GrowInput(size int) error {
	b, granted := a.budget, make(chan struct{})
	b.mu.Lock()
	a.wanted, a.granted = max(size, min(reservation, b.limit/32)), granted
	b.queue = append(b.queue, a)
	b.unlock()
	select {
	case <-granted:
		return nil
	case <-a.done:
	}
	b.mu.Lock()
	defer b.unlock()
	b.queue = slices.DeleteFunc(b.queue, func(other *Account) bool { return other == a })
	return net.ErrClosed
}

// ShrinkInput says that a request is complete, and that the input now takes size bytes.
func (a *Account) ShrinkInput(size int) {
	b := a.budget
	b.mu.Lock()
	defer b.unlock()
	if a.setInput(size, min(a.reserve, size)); b.overdrawn == a {
		b.overdrawn = nil
	}
}

func (a *Account) setInput(size, reserve int) {
	a.budget.input += size - a.input
	a.budget.reserve += reserve - a.reserve
	a.input, a.reserve = size, reserve
	a.register()
}

// admit gives room to the requests that wait for it. It takes the earliest and the latest in turn, so that none
// starves, and a new client need not wait until a whole crowd of stalled ones has been dropped.
func (b *Budget) admit() {
	for len(b.queue) > 0 {
		i := 0
		if b.newestNext {
			i = len(b.queue) - 1
		}
		a := b.queue[i]
		if a.wanted-a.input > b.free() {
			if b.overdrawn != nil {
				return
			}
			b.overdrawn = a
		}
		b.queue, b.newestNext = slices.Delete(b.queue, i, i+1), !b.newestNext
		a.setInput(a.wanted, 0)
		close(a.granted)
	}
}

// Request reads one request at a time for a caller that gathers it in a buffer of its own, and counts that buffer.
type Request struct {
	Account *Account
	From    io.Reader
	// Declared is the length that the client has given for the request, if any.
	Declared int

	read, counted int
}

// Read may wait for room in the Budget.
func (r *Request) Read(p []byte) (n int, err error) {
	if r.read >= max(r.counted, FreeInput) {
		if r.counted = 2 * r.read; !r.Account.TryInput(r.counted) && !r.Account.TryReserve(r.counted, r.Declared) {
			if err := r.Account.GrowInput(r.counted); err != nil {
				return 0, err
			}
		}
	}
	if r.counted == 0 {
		n, err = r.From.Read(p)
	} else {
		r.Account.Reading.Begin(time.Now())
		n, err = r.From.Read(p)
		r.Account.Reading.End(n)
	}
	r.read += n
	return n, err
}

// Release says that the buffer is no longer in use. The next Read starts another request.
func (r *Request) Release() {
	if r.counted > 0 {
		r.Account.Reading.Reset()
		r.Account.ShrinkInput(0)
	}
	r.read, r.counted, r.Declared = 0, 0, 0
}
