package upgrade

import (
	"errors"
	"io"
)

// MaxHeadBytes bounds a request's first line and headers together.
const MaxHeadBytes = 32 << 10

var errHeadTooLarge = errors.New("the request's head is too large")

// headReader bounds an HTTP request's head. It keeps the error that cut the head
// short, which the HTTP parser may report as bad syntax.
type headReader struct {
	early []byte // comes before conn
	conn  io.Reader
	left  int
	err   error
}

func (h *headReader) Read(p []byte) (n int, _ error) {
	p = p[:min(len(p), h.left)]
	switch {
	case h.err != nil:
	case h.left == 0:
		h.err = errHeadTooLarge
	case len(h.early) > 0:
		n = copy(p, h.early)
		h.early = h.early[n:]
	default:
		n, h.err = h.conn.Read(p)
	}
	h.left -= n
	return n, h.err
}
