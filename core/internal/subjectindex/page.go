package subjectindex

import (
	"math"
	"math/bits"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
)

// pageSpan is how many ordinals a page covers. It is part of the stored format.
const pageSpan = 1024

type record struct {
	id      sorted.Key
	subject *Subject // nil once the entry has been removed
	size    uint32
	offset  uint16 // the entry's ordinal, less the page's first
	flags   Flags
}

type page struct {
	first    uint64 // a multiple of pageSpan
	records  []record
	offsets  [pageSpan / 64]uint64 // a bit for each record's offset
	expiries []int64               // one for each record; nil until an entry has an expiry
	wakeAt   int64                 // when to look for expired entries, or 0

	live, stale    int32 // stale counts the entries that were removed since the page was saved
	stored, queued bool  // a checkpoint has it; it is in Index.unsaved
}

// numberedPage lets a search read numbers without following pointers.
type numberedPage struct {
	number uint64
	*page
}

func (p *page) ordinal(i int) uint64 { return p.first + uint64(p.records[i].offset) }

func (p *page) entry(i int) Entry {
	r := &p.records[i]
	return Entry{p.ordinal(i), r.id, int64(r.size), r.subject, r.flags}
}

// seek returns the position of the first record at or after an ordinal.
func (p *page) seek(ordinal uint64) (i int) {
	offset := int(min(max(ordinal, p.first)-p.first, pageSpan))
	for _, word := range p.offsets[:offset/64] {
		i += bits.OnesCount64(word)
	}
	if offset%64 > 0 {
		i += bits.OnesCount64(p.offsets[offset/64] << (64 - offset%64))
	}
	return i
}

func (p *page) mark(offset uint16) { p.offsets[offset/64] |= 1 << (offset % 64) }

// lastPage returns the page with that number, which is the last or follows it.
func (x *Index) lastPage(number uint64) *page {
	n := len(x.pages)
	if n > 0 && x.pages[n-1].number == number {
		return x.pages[n-1].page
	}
	p := &page{first: number * pageSpan}
	if n > 0 {
		p.records = make([]record, 0, x.pages[n-1].live)
		x.pages[n-1].shrink()
	}
	x.pages = append(x.pages, numberedPage{number, p})
	return p
}

// settle follows a removal from a page, and reports whether the page still has entries.
func (x *Index) settle(p *page, growing bool) bool {
	if p.stale > p.live {
		x.markUnsaved(p)
	}
	if p.live == 0 {
		x.setWake(p, 0)
		p.records, p.expiries = nil, nil
	} else if 3*int(p.live) <= 2*len(p.records) {
		if p.compact(); !growing {
			p.shrink()
		}
	}
	return p.live > 0
}

// compact drops the records of removed entries.
func (p *page) compact() {
	kept := 0
	clear(p.offsets[:])
	for i, r := range p.records {
		if r.subject == nil {
			continue
		} else if p.records[kept] = r; p.expiries != nil {
			p.expiries[kept] = p.expiries[i]
		}
		p.mark(r.offset)
		kept++
	}
	if p.records = slices.Delete(p.records, kept, len(p.records)); p.expiries != nil {
		p.expiries = p.expiries[:kept]
	}
}

// shrink gives back the room of a page that will not grow.
func (p *page) shrink() {
	if cap(p.records) > len(p.records)*9/8 {
		p.records, p.expiries = slices.Clone(p.records), slices.Clone(p.expiries)
	}
}

// SetLifetime adds flags to an entry, and an expiry unless that is 0. It reports whether the entry exists.
func (x *Index) SetLifetime(ordinal uint64, flags Flags, expiry int64) bool {
	p, i := x.locate(ordinal)
	if p != nil {
		x.setLifetime(p, i, flags&(Ageless|NoMarker), expiry)
		x.markUnsaved(p)
	}
	return p != nil
}

func (x *Index) setLifetime(p *page, i int, flags Flags, expiry int64) {
	if expiry > 0 {
		if p.expiries == nil {
			p.expiries = make([]int64, len(p.records), cap(p.records))
		}
		if p.expiries[i], flags = expiry, flags|expiring; p.wakeAt == 0 || expiry < p.wakeAt {
			x.setWake(p, expiry)
		}
	}
	r := &p.records[i]
	x.count(r.flags, -1)
	r.flags |= flags
	x.count(r.flags, 1)
}

func (p *page) wakeKey() sorted.Key { return sorted.Key{Ms: uint64(p.wakeAt), Seq: p.first} }

func (x *Index) setWake(p *page, at int64) {
	if p.wakeAt != 0 {
		x.wakes.Delete(p.wakeKey())
	}
	if p.wakeAt = at; at != 0 {
		x.wakes.Put(p.wakeKey(), p)
	}
}

// NextExpiry returns a time before which AppendExpired has nothing, or math.MaxInt64.
func (x *Index) NextExpiry() int64 {
	if key, ok := x.wakes.Next(sorted.Key{}); ok {
		return int64(key.Ms)
	}
	return math.MaxInt64
}

// AppendExpired appends the ordinals of one page's entries that have expired by now. It gives those that are not
// removed again at the time retry, or sooner.
func (x *Index) AppendExpired(ordinals []uint64, now, retry int64) []uint64 {
	key, ok := x.wakes.Next(sorted.Key{})
	if !ok || int64(key.Ms) > now {
		return ordinals
	}
	p, wake := *x.wakes.Get(key), int64(0)
	for i, at := range p.expiries {
		if at == 0 || p.records[i].subject == nil {
			continue
		} else if at <= now {
			ordinals, at = append(ordinals, p.ordinal(i)), retry
		}
		if wake == 0 || at < wake {
			wake = at
		}
	}
	x.setWake(p, wake)
	return ordinals
}
