package core

import (
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/transfer"
)

func (tx *Tx) importGroupStep(s *stream, step transfer.Step) error {
	switch step := step.(type) {
	case transfer.Group:
		if err := checkName("group", len(step.Name)); err != nil {
			return err
		}
		g := s.groups.get(step.Name)
		if g == nil {
			g = tx.newGroup(s, step.Name)
		}
		// Redis does not record what a group skipped. But a group that was created at the end,
		// or whose cursor was moved, has no count of entries read.
		if cursor := ID(step.Cursor); step.Read < 0 || s.last.Less(cursor) {
			tx.setSkipped(g, cursor)
		} else {
			tx.setSkipped(g, ID{})
		}
		tx.moveCursor(setCursor, g, ID(step.Cursor), 0, max(step.Read, unknownRead))
		return tx.SetGroupNote(s.name, g.name, importNote, "1")
	case transfer.DropGroup:
		return tx.DestroyGroup(s.name, step.Name)
	case transfer.Consumer:
		c, err := tx.importConsumer(s, step.Group, step.Name)
		if err != nil {
			return err
		}
		tx.as(c).do(seeConsumer, uint64(max(step.Seen, 0)))
		tx.emit(wire.AppendIDs(tx.start(deliver, uint64(max(step.Active, -1))), nil))
	case transfer.DropConsumer:
		g := s.groups.get(step.Group)
		if g == nil {
			return ErrNoGroup
		} else if c := g.consumers.get(step.Name); c != nil {
			tx.dropConsumer(c)
		}
	case transfer.Pend:
		return tx.importPending(s, step)
	case transfer.Settle:
		g := s.groups.get(step.Group)
		if g == nil {
			return ErrNoGroup
		}
		for _, id := range step.IDs {
			tx.settleOne(g, ID(id).key())
		}
	}
	return nil
}

func (tx *Tx) importConsumer(s *stream, group, name string) (*consumer, error) {
	g, err := tx.findGroupFor(s.name, group, name)
	if err != nil {
		return nil, err
	} else if c := g.consumers.get(name); c != nil {
		return c, nil
	}
	return tx.touchConsumer(g, name), nil
}

func (tx *Tx) importPending(s *stream, step transfer.Pend) error {
	g := s.groups.get(step.Group)
	if g == nil {
		return ErrNoGroup
	}
	for _, p := range step.Entries {
		if p.ID == (transfer.ID{}) || p.Count < 0 {
			return refusal{ErrInvalid, "a pending entry needs an ID above 0-0, and a count of 0 or more"}
		} else if p.Time < 0 {
			tx.release(g, ID(p.ID), p.Count)
			continue
		}
		c, err := tx.importConsumer(s, g.name, p.Consumer)
		if err != nil {
			return err
		}
		tx.assign(c, ID(p.ID), p.Time, p.Count, c.active)
	}
	return nil
}
