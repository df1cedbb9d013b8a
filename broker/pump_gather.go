package broker

import "io"

// Gather calls encode with an Output that goes to memory and not to a client. It returns the bytes, or nil if there
// are more than limit.
func Gather(limit int, encode func(*Output)) []byte {
	to := gathered{limit: limit}
	out := Output{to: &to}
	if encode(&out); to.bytes == nil && !out.failed && len(out.Buf) <= limit {
		return out.Buf
	} else if out.flush(); out.failed {
		return nil
	}
	return to.bytes
}

// Gathers reports whether the Output comes from Gather.
func (o *Output) Gathers() bool { return o.account == nil }

type gathered struct {
	bytes []byte
	limit int
}

func (g *gathered) Write(p []byte) (int, error) {
	if len(g.bytes)+len(p) > g.limit {
		return 0, io.ErrShortWrite
	}
	g.bytes = append(g.bytes, p...)
	return len(p), nil
}
