package server

import (
	"sync"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// reply is output on its way to a client. Entries are not copied into it. The writing goroutine encodes them from
// the stream's blocks, outside the shard's lock.
type reply struct {
	protocol.Writer
	inserts  []insert
	held     int // bytes of entries and strings that inserts refer to
	overhead int // bytes that the inserts themselves take

	// If via is set, the reply has nothing but published messages for that subscriber.
	via      *subscriber
	messages broker.Run[message]
}

// insert is entries, or else a value, that belong at an offset in a reply.
type insert struct {
	offset int
	v3     bool
	single core.Entry // unused if its ordinal is 0
	again  core.Redeliveries
	run    core.Entries
	claim  bool // each entry is followed by its idle time and delivery count
	value  *valueInsert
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

// replyOverhead is about the memory of an empty reply.
const replyOverhead = 128

// cost is what the reply counts as in the client's Outbox.
func (r *reply) cost() broker.Cost {
	cost := broker.Cost{Size: r.size() + 64, Own: r.size() + replyOverhead + cap(r.Buf) - len(r.Buf)}
	if r.held < broker.LeastShared {
		return cost
	}
	pages := new(broker.Pages)
	for i := range r.inserts {
		in := &r.inserts[i]
		if in.value != nil {
			pages.Add(in.value.data)
		}
		pages.Add(in.single.Memory())
		in.again.Memory(pages.Add)
		in.run.Memory(pages.Add)
	}
	cost = cost.Sharing(pages, r.held)
	cost.SharedSize = pages.Size() // entries on disk take no memory
	return cost
}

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
