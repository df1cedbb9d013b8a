package server

import (
	"sync"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/core"
)

// reply is output on its way to a client. Entries are not copied into it. The writing goroutine encodes them from
// the stream's blocks, outside the shard's lock.
type reply struct {
	protocol.Writer
	inserts  []insert
	held     int // bytes of entries that inserts refer to
	overhead int // bytes that the inserts themselves take
}

// insert is entries that belong at an offset in a reply.
type insert struct {
	offset int
	v3     bool
	single core.Entry // unused if its ordinal is 0
	again  core.Redeliveries
	run    core.Entries
	claim  bool // each entry is followed by its idle time and delivery count
}

func (in *insert) len() int { return in.again.Len() + in.run.Len() }

// footprint estimates the memory that the insert takes, without its entries.
func (in *insert) footprint() int {
	return 128 + 64*(2*in.again.Len()+in.run.Len()/256+in.run.Size()>>14)
}

var replyPool = sync.Pool{New: func() any { return new(reply) }}

func newReply(v3 bool) *reply {
	r := replyPool.Get().(*reply)
	r.V3 = v3
	return r
}

func (r *reply) free() {
	if cap(r.Buf) <= 128<<10 && cap(r.inserts) <= 1024 {
		r.truncate(mark{})
		replyPool.Put(r)
	}
}

// size includes the entries that the reply refers to.
func (r *reply) size() int { return r.footprint() + r.held }

// queuedSize is what the reply counts as in the client's Outbox.
func (r *reply) queuedSize() int { return r.size() + 64 }

// footprint is the memory that the reply itself takes.
func (r *reply) footprint() int { return len(r.Buf) + r.overhead }

// mark is a place in a reply.
type mark struct{ bytes, inserts, held, overhead int }

func (r *reply) mark() mark { return mark{len(r.Buf), len(r.inserts), r.held, r.overhead} }

func (r *reply) truncate(to mark) {
	clear(r.inserts[to.inserts:])
	r.Buf, r.inserts, r.held, r.overhead = r.Buf[:to.bytes], r.inserts[:to.inserts], to.held, to.overhead
}

// entries writes a list of entries.
func (r *reply) entries(in insert) {
	r.Array(in.len())
	r.insert(in)
}

// insert writes entries without starting a list.
func (r *reply) insert(in insert) {
	in.offset, in.v3 = len(r.Buf), r.V3
	r.inserts = append(r.inserts, in)
	r.overhead += in.footprint()
	r.held += in.single.Size() + in.again.Size() + in.run.Size()
}
