// Package subjectindex finds a stream's entries by subject. Of Weir's packages it may import sorted, wire and
// internal/subject.
//
// An Index has two parts. Its pages hold a record of each entry, in the order of ordinals. A record has all that is
// needed to remove its entry, so that no block has to be read for that. Its tree holds the subjects, in the order of
// their names, each with the ordinals of its entries. Only the pages are saved.
package subjectindex

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
)

// These are the bytes at which Memory counts each part. They include the spare room in pages and leaves.
const (
	indexCost   = 2560
	pageCost    = 256
	EntryCost   = 44
	historyCost = 16 // for each entry of a subject but the first
	expiryCost  = 12
	subjectCost = 64 // without its name
)

// Flags describe an entry. They are stored.
type Flags uint8

const (
	// Unaddressed marks an entry without a subject of its own. It has the name of its stream.
	Unaddressed Flags = 1 << iota
	// Ageless marks an entry that no limit on age removes.
	Ageless
	// NoMarker marks an entry that leaves no marker when it expires.
	NoMarker
	// expiring marks an entry that has a time in its page's expiries.
	expiring
)

// Entry is what an Index knows of an entry.
type Entry struct {
	Ordinal uint64
	ID      sorted.Key
	Size    int64
	Subject *Subject
	Flags   Flags
}

// Index is ready to use as its zero value.
type Index struct {
	pages   []numberedPage // none is empty
	tree    tree
	wakes   sorted.Map[*page] // the pages with expiring entries, by page.wakeKey
	unsaved []*page           // oldest change first

	entries, expiring, ageless, unaddressed int64
	subjects, nameBytes                     int64
}

// Len returns the number of entries.
func (x *Index) Len() int64 { return x.entries }

// Subjects returns how many subjects have entries.
func (x *Index) Subjects() int64 { return x.subjects }

// Expiring returns how many entries have an expiry.
func (x *Index) Expiring() int64 { return x.expiring }

// Ageless returns how many entries are Ageless.
func (x *Index) Ageless() int64 { return x.ageless }

// Unaddressed returns how many entries are Unaddressed.
func (x *Index) Unaddressed() int64 { return x.unaddressed }

// Memory returns about how many bytes the Index takes. It depends only on the entries, so all replicas agree on it.
func (x *Index) Memory() int64 {
	return indexCost + int64(len(x.pages))*pageCost + x.entries*EntryCost + (x.entries-x.subjects)*historyCost +
		x.expiring*expiryCost + x.subjects*subjectCost + x.nameBytes
}

// Find returns the subject with that name, or nil if it has no entries.
func (x *Index) Find(name []byte) *Subject {
	if s := x.tree.find(name); s.Len() > 0 {
		return s
	}
	return nil
}

// Add adds an entry on the named subject, and ignores e.Subject. Its ordinal must be above all that were added.
func (x *Index) Add(e Entry, name []byte) {
	x.markUnsaved(x.add(e, name))
	x.Tidy(1)
}

func (x *Index) add(e Entry, name []byte) *page {
	s := x.tree.insert(name)
	x.link(s, e.Ordinal)
	p := x.lastPage(e.Ordinal / pageSpan)
	p.records = append(p.records, record{e.ID, s, uint32(e.Size), uint16(e.Ordinal % pageSpan), e.Flags})
	p.mark(uint16(e.Ordinal % pageSpan))
	if p.live++; p.expiries != nil {
		p.expiries = append(p.expiries, 0)
	}
	x.count(e.Flags, 1)
	return p
}

func (x *Index) link(s *Subject, ordinal uint64) {
	if s.last == 0 {
		x.subjects, x.nameBytes = x.subjects+1, x.nameBytes+int64(len(s.name))
	}
	s.add(ordinal)
}

func (x *Index) unlink(s *Subject, ordinal uint64) {
	if s.remove(ordinal); s.last == 0 {
		x.subjects, x.nameBytes = x.subjects-1, x.nameBytes-int64(len(s.name))
	}
}

func (x *Index) count(f Flags, n int64) {
	x.entries += n
	if f&expiring != 0 {
		x.expiring += n
	}
	if f&Ageless != 0 {
		x.ageless += n
	}
	if f&Unaddressed != 0 {
		x.unaddressed += n
	}
}

// pageAt returns the position of the first page that ends after an ordinal.
func (x *Index) pageAt(ordinal uint64) int {
	i, _ := slices.BinarySearchFunc(x.pages, ordinal/pageSpan, func(p numberedPage, number uint64) int { return cmp.Compare(p.number, number) })
	return i
}

// locate returns the page of an entry and its position there, or nil.
func (x *Index) locate(ordinal uint64) (*page, int) {
	if at := x.pageAt(ordinal); at < len(x.pages) {
		p := x.pages[at].page
		if i := p.seek(ordinal); i < len(p.records) && p.ordinal(i) == ordinal && p.records[i].subject != nil {
			return p, i
		}
	}
	return nil, 0
}

// Get returns the entry with an ordinal.
func (x *Index) Get(ordinal uint64) (Entry, bool) {
	p, i := x.locate(ordinal)
	if p == nil {
		return Entry{}, false
	}
	return p.entry(i), true
}

// From yields the entries from an ordinal on. The loop must not change the Index.
func (x *Index) From(ordinal uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, p := range x.pages[x.pageAt(ordinal):] {
			for i := p.seek(ordinal); i < len(p.records); i++ {
				if p.records[i].subject != nil && !yield(p.entry(i)) {
					return
				}
			}
		}
	}
}

// before yields the entries below an ordinal, newest first.
func (x *Index) before(ordinal uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, p := range slices.Backward(x.pages[:min(x.pageAt(ordinal)+1, len(x.pages))]) {
			for i := p.seek(ordinal) - 1; i >= 0; i-- {
				if p.records[i].subject != nil && !yield(p.entry(i)) {
					return
				}
			}
		}
	}
}

// Remove removes the entries with ordinals first to last.
func (x *Index) Remove(first, last uint64) {
	start, before := x.pageAt(first), x.entries
	kept, at := start, start
	for ; at < len(x.pages) && x.pages[at].number <= last/pageSpan; at++ {
		p := x.pages[at]
		for i := p.seek(first); i < len(p.records) && p.ordinal(i) <= last; i++ {
			if r := &p.records[i]; r.subject != nil {
				x.unlink(r.subject, p.ordinal(i))
				x.count(r.flags, -1)
				r.subject, p.live, p.stale = nil, p.live-1, p.stale+1
			}
		}
		if x.settle(p.page, at == len(x.pages)-1) {
			x.pages[kept], kept = p, kept+1
		}
	}
	x.pages = slices.Delete(x.pages, kept, at)
	x.Tidy(int(min(1+(before-x.entries)/maxLeaf, 64)))
}

// Clear removes every entry. It takes time only for each page.
func (x *Index) Clear() {
	for _, p := range x.pages {
		p.live, p.records, p.expiries = 0, nil, nil
		x.markUnsaved(p.page)
	}
	*x = Index{unsaved: x.unsaved}
}

// Untidy reports whether subjects without entries take so much memory that Tidy has work.
func (x *Index) Untidy() bool { return x.tree.len-x.subjects > x.subjects/8+maxLeaf }

// Tidy frees subjects without entries, in up to that many leaves of the tree. They are not freed at once, so that
// removing a million entries does not take a million searches.
func (x *Index) Tidy(leaves int) {
	for ; leaves > 0 && x.Untidy(); leaves-- {
		x.tree.tidyNext()
	}
}

// Rename moves the Unaddressed entries from one subject to another.
func (x *Index) Rename(from, to []byte) {
	if x.unaddressed == 0 {
		return
	}
	old, next := x.Find(from), x.tree.insert(to)
	ordinals := slices.AppendSeq(slices.Collect(old.From(0)), next.From(0))
	slices.Sort(ordinals)
	for _, s := range []*Subject{old, next} {
		if s.Len() > 0 {
			s.history = nil
			x.unlink(s, s.last)
		}
	}
	for _, ordinal := range ordinals {
		p, i := x.locate(ordinal)
		r := &p.records[i]
		if r.flags&Unaddressed != 0 {
			r.subject = next
		}
		x.link(r.subject, ordinal)
	}
}
