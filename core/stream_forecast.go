package core

// A step cannot be rolled back. So a caller that must not do one thing without a later append asks beforehand
// whether the append will be admitted. The answer counts only the room that is certain to be made.

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
)

// Planned is an operation that a step is going to run on a stream.
type Planned struct {
	// Fields, if set, are those of an Append, or with Delay those of a Delay.
	Fields [][]byte
	Delay  *DelayOptions
	// Trim is that of the Append, or is a Trim by itself.
	Trim TrimOptions
	// IDs are acknowledged if there is a Group, and are deleted as Refs says if Delete is set.
	IDs    []ID
	Group  string
	Delete bool
	Refs   Refs
}

// CheckPlan returns an error unless the stream will take every entry of the operations. It changes nothing.
func (tx *Tx) CheckPlan(stream string, plan []Planned) error {
	var entries [][][]byte
	delayed := 0
	for i := range plan {
		if p := &plan[i]; p.Delay != nil {
			if _, err := tx.admitDelay(stream, tx.find(stream), p.Fields, p.Delay, delayed); err != nil {
				return err
			}
			delayed++
		} else if p.Fields != nil {
			entries = append(entries, p.Fields)
		}
	}
	if entries == nil {
		return nil
	}
	_, err := paged(tx, func() (drop, error) { return tx.admitAll(stream, entries, plan) })
	return err
}

// forecast follows a stream through a plan. So that no entry is counted twice, it counts either what trims
// remove or what is removed by ID, whichever comes first.
type forecast struct {
	tx          *Tx
	s           *stream
	most        int64 // the most entries that the stream has by now
	added, gone excess
	trim        TrimOptions     // the latest, as it applies to the entries that are there before the plan
	removed     map[uint64]bool // by ordinal
	released    map[uint64]bool // the ordinals of entries that stay, and that no group needs any more
}

// forecastRoom returns an error unless the retention of s has room for each entry of a plan in its turn.
func (tx *Tx) forecastRoom(s *stream, plan []Planned) (err error) {
	f := forecast{tx: tx, s: s, most: s.entries.Len(), removed: map[uint64]bool{}, released: map[uint64]bool{}}
	last := s.last
	for i := 0; i < len(plan) && err == nil; i++ {
		p := &plan[i]
		appends := p.Fields != nil && p.Delay == nil
		if appends {
			last, _ = new(AppendOptions).nextID(last, tx.now) // admitAll has checked it
			f.most, f.added.entries = f.most+1, f.added.entries+1
			f.added.bytes += int64(block.EntrySize(last.key(), wire.FieldsSize(p.Fields)))
		}
		for _, id := range p.IDs {
			f.settle(p, id)
		}
		if f.noteTrim(p.Trim); appends {
			err = f.check()
		}
	}
	return err
}

func (f *forecast) noteTrim(trim TrimOptions) {
	if trim.By == NoTrim || !f.s.retention.RefuseWhenFull {
		return // without RefuseWhenFull, retention itself drops whatever a trim is sure to
	}
	trim.keepUnacked = f.s.keepsUnacked()
	if trim.By == ByMaxLen && trim.Refs != OnlyAcked && !trim.keepUnacked {
		f.most = min(f.most, max(trim.MaxLen, f.most-orAll(trim.Limit)))
	}
	f.trim = trim
	f.trim.MaxLen -= f.added.entries
}

// settle notes the acknowledgement or deletion of one entry.
func (f *forecast) settle(p *Planned, id ID) {
	s, g := f.s, f.s.groups.get(p.Group)
	entry, found := s.entries.Find(&f.tx.pager, id.key())
	if !found || f.removed[entry.Ordinal] || f.trim.By != NoTrim {
		return
	}
	if acks := g != nil && g.pending.Get(id.key()) != nil && !g.cursor.Less(id); p.Group != "" && !acks {
		return
	} else if !acks && !s.retention.RefuseWhenFull && !s.anyNeeds(&entry) {
		return // retention may drop it anyway
	}
	needed := s.firstToNeed(&block.Entry{ID: entry.ID, Ordinal: entry.Ordinal}, g) != nil
	switch {
	case p.Delete && (p.Refs != OnlyAcked || !needed), !needed && s.dropsAcked():
		delete(f.released, entry.Ordinal)
		f.most, f.removed[entry.Ordinal] = f.most-1, true
		f.gone = excess{f.gone.entries + 1, f.gone.bytes + entry.Size}
	case !needed:
		f.released[entry.Ordinal] = true
	}
}

// check returns an error unless the stream is within its limits, or retention can bring it there.
func (f *forecast) check() error {
	s, tx := f.s, f.tx
	over := func() excess {
		return s.retention.excess(min(f.most, s.entries.Len()+f.added.entries-f.gone.entries), s.entries.Bytes()+f.added.bytes-f.gone.bytes)
	}
	if over().any() && len(f.removed) == 0 {
		var trimmed excess
		for _, run := range tx.planTrim(s, &f.trim, nil).runs {
			trimmed = excess{trimmed.entries + run.N, trimmed.bytes + run.Bytes}
		}
		f.gone = excess{max(f.gone.entries, trimmed.entries), max(f.gone.bytes, trimmed.bytes)}
	}
	x := over()
	if !x.any() || !s.retention.RefuseWhenFull && f.mayDrop(x) {
		return nil
	}
	_, err := tx.planRoom(s, x)
	return cmp.Or(tx.blocksErr(), err)
}

// mayDrop reports whether the oldest entries make up for an excess, and the plan releases all that are still needed.
func (f *forecast) mayDrop(x excess) bool {
	s := f.s
	run := s.entries.Prefix(&f.tx.pager, s.entries.First(), s.entries.Next(), x.entries, x.bytes)
	needed := f.tx.unacked(s, run)
	for ordinal := run.First; ordinal <= run.Last && needed > 0 && len(f.released) > 0; ordinal++ {
		if f.released[ordinal] {
			needed--
		}
	}
	return needed == 0 && run.N >= x.entries && run.Bytes >= x.bytes
}
