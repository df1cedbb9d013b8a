package core

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/transfer"
)

// Import carries out one step of `weir import`. It is for Weir's own use. If a step with a
// list of items fails, the first items may have been applied.
func (tx *Tx) Import(stream, token string, step transfer.Step) error {
	defer tx.keepImport()()
	_, err := paged(tx, func() (none struct{}, _ error) {
		s := tx.find(stream)
		if begin, ok := step.(transfer.Begin); ok {
			return none, tx.beginImport(stream, s, importMark{tx.now + importTimeout, token, begin.Source})
		}
		switch {
		case s == nil || s.notes[importNote] == "":
			return none, refusal{ErrInvalid, "the stream is not being imported, or has been deleted here meanwhile"}
		case !s.importing:
			return none, refusal{ErrInvalid, "the stream has come into use here, which ended its import"}
		case s.importMark().token != token:
			return none, refusal{ErrInvalid, "another import has taken the stream over"}
		}
		return none, tx.importStep(s, step)
	})
	return err
}

func (tx *Tx) beginImport(name string, s *stream, m importMark) error {
	if m.token == "" || strings.Contains(m.token, " ") {
		return refusal{ErrInvalid, "a token is one word"}
	} else if err := cmp.Or(tx.checkNewStream(name), checkName("source", len(m.source)), checkName("token", len(m.token))); err != nil {
		return err
	}
	switch state := tx.importState(s); {
	case state == transfer.Importing && s.importMark().source != m.source:
		return refusal{ErrInvalid, "the stream is being imported from another source"}
	case state != transfer.Importing && state != transfer.Free:
		return refusal{ErrInvalid, fmt.Sprintf("the stream is %s here", state)}
	case s == nil:
		s = tx.newStream(name)
	}
	tx.setImportMark(s, m)
	return nil
}

func (tx *Tx) importStep(s *stream, step transfer.Step) (err error) {
	switch step := step.(type) {
	case transfer.Add:
		return tx.importEntries(s, step)
	case transfer.Trim:
		opts := TrimOptions{By: ByMaxLen}
		if next, ok := ID(step.Through).Next(); ok {
			opts = TrimOptions{By: ByMinID, MinID: next}
		}
		_, err = tx.trim(s, &opts)
	case transfer.Delete:
		ids := make([]ID, len(step.IDs))
		for i, id := range step.IDs {
			ids[i] = ID(id)
		}
		evenUnread := func(ID) bool { return false } // an import moves the groups' cursors afterwards
		_, err = tx.deleteEach(s, ids, evenUnread, func(id ID, entry *block.Entry) Outcome { return tx.deleteOne(s, id, entry, KeepRefs) })
	case transfer.Head:
		return tx.importHead(s, step)
	case transfer.Drop:
		tx.removeStream(s)
	case transfer.Finish:
		tx.endImport(s)
	default:
		return tx.importGroupStep(s, step)
	}
	return err
}

// importEntries appends copied entries. It does not call Options.Appended, because live
// subscribers must not receive old entries.
func (tx *Tx) importEntries(s *stream, add transfer.Add) error {
	if s.last != ID(add.After) {
		return refusal{ErrInvalid, fmt.Sprintf("the stream's last ID is %v, not %v", s.last, ID(add.After))}
	} else if err := tx.DiskRoom(); err != nil {
		return err
	}
	for _, entry := range add.Entries {
		if !s.last.Less(ID(entry.ID)) {
			return ErrIDTooSmall
		} else if err := tx.e.CheckEntry(entry.Fields); err != nil {
			return fmt.Errorf("entry %v: %w", ID(entry.ID), err)
		}
		tx.emit(wire.AppendFields(tx.in(s).start(appendEntry, entry.ID.Ms, entry.ID.Seq), entry.Fields))
	}
	return nil
}

func (tx *Tx) importHead(s *stream, h transfer.Head) error {
	top, _ := s.entries.At(&tx.pager, s.entries.Last(), block.WithoutFields)
	if err := tx.blocksErr(); err != nil {
		return err
	} else if ID(h.Last).Less(ID(top.ID)) {
		return ErrIDTooSmall
	} else if err := tx.SetIdempotency(s.name, Idempotency{h.Seconds, h.Keys}); err != nil {
		return err
	}
	added := max(h.Added, s.entries.Len())
	tx.in(s).do(setLastID, h.Last.Ms, h.Last.Seq, uint64(added), h.MaxDeleted.Ms, h.MaxDeleted.Seq, top.ID.Ms, top.ID.Seq)
	if at := max(h.ExpiresAt, 0); at != s.expiresAt {
		tx.do(setExpiry, uint64(at))
	}
	// A group that is declared here with StartAtEnd must not receive the imported entries.
	declared, _ := tx.e.declaredGroups(s.name)
	for _, d := range declared {
		if g := s.groups.get(d.Name); d.StartAtEnd && g != nil && g.notes[importNote] == "" {
			tx.skipTo(setCursor, g, s.last, s.entries.Next(), unknownRead)
		}
	}
	return nil
}
