package server

import (
	"errors"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// maxReadFootprint is the size of a reply, not counting entries, at which a read of several streams stops. The
// remaining streams are left for the next read.
const maxReadFootprint = 16 << 20

func xread(c *client, args [][]byte) error      { return c.startRead(args, false) }
func xreadgroup(c *client, args [][]byte) error { return c.startRead(args, true) }

func (c *client) startRead(args [][]byte, grouped bool) error {
	r, err := c.parseRead(args, grouped)
	if err != nil {
		return err
	}
	for i := 0; grouped && i < len(r.sources); i++ {
		c.noteReader(r.sources[i].stream, r.group, r.consumer)
	}
	if grouped && len(r.sources) == 1 && r.sources[0].from == fromID {
		return c.readHistory(&r)
	}
	answered, claimableAt, err := r.try(c.tx, c.out)
	switch {
	case answered || err != nil:
	case r.blocks && !c.executing:
		c.block(r, claimableAt)
	default:
		c.out.NullArray()
	}
	return err
}

// noteReader tells the diagnosis that a consumer works through this connection.
func (c *client) noteReader(stream, group, consumer string) {
	c.tx.NoteReader(stream, broker.Reader{Group: group, Consumer: consumer}, "resp", true)
}

// try writes the read's reply to out, unless it finds nothing. In that case claimableAt is when a CLAIM could first
// succeed, or 0.
func (r *readRequest) try(tx *broker.Tx, out *reply) (answered bool, claimableAt int64, _ error) {
	type found struct {
		stream  string
		entries insert
	}
	if len(r.sources) > 1 {
		tx.Prefetch(len(r.sources), func(i int) { _, _, _ = r.readSource(tx, r.sources[i]) })
	}
	results, footprint := make([]found, 0, 1), 0
	for _, s := range r.sources {
		if footprint > maxReadFootprint {
			break
		}
		in, at, err := r.readSource(tx, s)
		if err != nil && len(results) == 0 {
			return false, 0, err
		} else if err != nil {
			break // what has been delivered must be sent; the next read meets the error
		}
		if in.len() > 0 || r.grouped && s.from == fromID {
			results = append(results, found{s.stream, in})
			footprint += in.footprint()
		}
		claimableAt = earlier(claimableAt, at)
	}
	if len(results) == 0 {
		return false, claimableAt, nil
	}
	if out.V3 {
		out.Map(len(results))
	} else {
		out.Array(len(results))
	}
	for _, result := range results {
		if !out.V3 {
			out.Array(2)
		}
		out.String(result.stream)
		out.entries(result.entries)
	}
	return true, 0, nil
}

func (r *readRequest) readSource(tx *broker.Tx, s source) (in insert, claimableAt int64, err error) {
	switch {
	case s.from == fromNew:
		d, err := tx.Read(s.stream, r.group, r.consumer, r.opts)
		return insert{again: d.Again, run: d.New, claim: r.opts.Claim}, d.ClaimableAt, err
	case r.grouped:
		in.again, err = tx.History(s.stream, r.group, r.consumer, s.after, r.opts.Count)
	case s.from == fromLast:
		in.run, err = tx.Range(s.stream, core.RangeOptions{End: core.MaxID(), Count: 1, Reverse: true})
	default:
		if start, ok := s.after.Next(); ok {
			in.run, err = tx.Range(s.stream, core.RangeOptions{Start: start, End: core.MaxID(), Count: r.opts.Count})
		}
	}
	if errors.Is(err, core.ErrWrongType) { // a value has taken the name during a blocked XREAD, which waits on
		return in, 0, nil
	}
	return in, 0, unlessMissing(err)
}

// earlier returns the earlier of two times. A time of 0 means never.
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
