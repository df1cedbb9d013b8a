package subjectindex

// A saved page is a sequence of records, in the encoding of package wire. Differences are from the record before, and
// the first record's are from zero.
//
//	| 16 × the ordinal's difference + flags | ms difference | seq, or its difference if the ms is the same | size |
//	| unless Unaddressed: how many bytes the subject shares with the one before | the rest of it: bytes |
//	| if it has an expiry: that time, less the ID's ms |
//
// Removing an entry does not change its saved page, until most of the page's entries are gone. The stream's blocks
// say which records still count.

import (
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

const flagBits = 4

// Encoder writes records. Its zero value starts a sequence.
type Encoder struct {
	ordinal uint64
	id      sorted.Key
	name    []byte
}

// Append appends the record of an entry on the named subject, and ignores e.Subject. Ordinals must ascend.
func (c *Encoder) Append(dst []byte, e Entry, name []byte) []byte {
	seq := e.ID.Seq
	if e.ID.Ms == c.id.Ms {
		seq -= c.id.Seq
	}
	dst = wire.AppendNumbers(dst, (e.Ordinal-c.ordinal)<<flagBits|uint64(e.Flags), e.ID.Ms-c.id.Ms, seq, uint64(e.Size))
	if c.ordinal, c.id = e.Ordinal, e.ID; e.Flags&Unaddressed != 0 {
		return dst
	}
	shared := sharedLen(c.name, name)
	c.name = append(c.name[:shared], name[shared:]...)
	return wire.AppendBytes(wire.AppendNumbers(dst, uint64(shared)), name[shared:])
}

// read is the reverse of Append. It leaves the subject in c.name, unless the entry is Unaddressed.
func (c *Encoder) read(r *wire.Reader) (e Entry, expiry int64) {
	head, step := r.Number(), r.ID()
	if step.Ms == 0 {
		step.Seq += c.id.Seq
	}
	c.ordinal, c.id = c.ordinal+head>>flagBits, sorted.Key{Ms: c.id.Ms + step.Ms, Seq: step.Seq}
	e = Entry{Ordinal: c.ordinal, ID: c.id, Size: r.Int(), Flags: Flags(head % (1 << flagBits))}
	if e.Flags&Unaddressed == 0 {
		if shared := r.Number(); shared <= uint64(len(c.name)) {
			c.name = append(c.name[:shared], r.Bytes()...)
		} else {
			r.Fail()
		}
	}
	if e.Flags&expiring != 0 {
		expiry = int64(e.ID.Ms + r.Number())
	}
	return e, expiry
}

// AddEncoded adds the entries of a sequence of records, except those that live rejects. It fails r unless their
// ordinals ascend within [from, to), which must be above all that were added.
func (x *Index) AddEncoded(r *wire.Reader, from, to uint64, stream []byte, live func(ordinal uint64) bool) {
	x.addEncoded(r, from, to, stream, live, x.markUnsaved)
}

func (x *Index) addEncoded(r *wire.Reader, from, to uint64, stream []byte, live func(uint64) bool, added func(*page)) (skipped int32) {
	var c Encoder
	for len(r.Rest) > 0 {
		e, expiry := c.read(r)
		if r.Bad || e.Ordinal < from || e.Ordinal >= to {
			r.Fail()
			break
		} else if from = e.Ordinal + 1; !live(e.Ordinal) {
			skipped++
			continue
		}
		name := c.name
		if e.Flags &^= expiring; e.Flags&Unaddressed != 0 {
			name = stream
		}
		p := x.add(e, name)
		if added(p); expiry != 0 {
			x.setLifetime(p, len(p.records)-1, 0, expiry)
		}
	}
	return skipped
}

// RestorePage reads a page that SaveNext gave. Pages come in order.
func (x *Index) RestorePage(number uint64, r *wire.Reader, stream []byte, live func(ordinal uint64) bool) {
	p := &page{first: number * pageSpan}
	if p.first/pageSpan != number {
		r.Fail()
	}
	skipped := x.addEncoded(r, p.first, p.first+pageSpan, stream, live, func(added *page) { p = added })
	if p.stored, p.stale = true, skipped; p.stale > p.live {
		x.markUnsaved(p)
	}
}

func (x *Index) markUnsaved(p *page) {
	if !p.queued {
		p.queued, x.unsaved = true, append(x.unsaved, p)
	}
}

// Unsaved returns how many calls of SaveNext bring the saved pages up to date.
func (x *Index) Unsaved() int { return len(x.unsaved) }

// SaveNext calls save for the next page that has changed, if there is one, with no bytes if the page is gone. It
// encodes the page in the memory of scratch.
func (x *Index) SaveNext(scratch *[]byte, save func(page uint64, records []byte)) {
	if len(x.unsaved) == 0 {
		return
	}
	p, dst := x.unsaved[0], (*scratch)[:0]
	x.unsaved[0], x.unsaved = nil, x.unsaved[1:]
	var c Encoder
	var name []byte
	var names [pageSpan]string
	for i := range p.records { // a loop of its own lets the processor wait for many subjects at once
		if s := p.records[i].subject; s != nil {
			names[i] = s.name
		}
	}
	for i, r := range p.records {
		if r.subject == nil {
			continue
		}
		name = append(name[:0], names[i]...)
		if dst = c.Append(dst, p.entry(i), name); r.flags&expiring != 0 {
			dst = wire.AppendNumbers(dst, uint64(p.expiries[i])-r.id.Ms)
		}
	}
	wanted := p.stored || p.live > 0
	if *scratch, p.stored, p.queued, p.stale = dst, true, false, 0; wanted {
		save(p.first/pageSpan, dst)
	}
}
