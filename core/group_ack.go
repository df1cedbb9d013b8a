package core

import (
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Ack removes entries from a group's pending list, whoever owns them, and returns how many
// were on it. It also acknowledges entries that the group has abandoned, so that retention may
// remove them.
func (tx *Tx) Ack(stream, groupName string, ids []ID) (int, error) {
	return pagedGroup(tx, stream, groupName, func(g *group) (int, error) {
		settled, ascending := tx.e.scratch(), true
		for _, id := range ids {
			if g.pending.Get(id.key()) != nil {
				ascending = ascending && (len(settled) == 0 || settled[len(settled)-1].Less(id.key()))
				settled = append(settled, id.key())
			}
		}
		if !ascending {
			slices.SortFunc(settled, sorted.Key.Compare)
			settled = slices.Compact(settled)
		}
		tx.e.ids, g.usedAt = settled, tx.now
		var entries []block.Entry
		late := tx.findAbandoned(g, ids)
		if g.stream.dropsAcked() {
			unscanned := g.stream.needs().unscanned
			for _, id := range settled {
				if entry, ok := g.stream.entries.Find(&tx.pager, id); ok {
					if unscanned && tx.pager.Err() == nil {
						entry, _ = g.stream.entries.At(&tx.pager, entry.Ordinal, block.WithFields)
					}
					entries = append(entries, entry)
				}
			}
		}
		if err := tx.blocksErr(); err != nil {
			return 0, err
		}
		if len(settled) > 0 {
			tx.emit(wire.AppendIDs(tx.inGroup(g).start(settle), settled))
			tx.count(g, GroupTotals{Acked: int64(len(settled))})
		}
		for _, entry := range late {
			if tx.unabandon(g, entry.Ordinal) {
				entries = append(entries, entry)
			}
		}
		tx.dropAcked(g.stream, entries)
		return len(settled), nil
	})
}

// dropAcked removes entries that a group has just acknowledged, if the stream's retention has
// DropAcked and no other group needs them.
func (tx *Tx) dropAcked(s *stream, entries []block.Entry) {
	if !s.dropsAcked() {
		return
	}
	var run block.Run
	for _, entry := range entries {
		if s.anyNeeds(&entry) {
			continue
		}
		if run.N == 0 || entry.Ordinal != run.Last+1 {
			tx.removeRun(s, run)
			run = block.Run{First: entry.Ordinal}
		}
		run.Last, run.LastID, run.N, run.Bytes = entry.Ordinal, entry.ID, run.N+1, run.Bytes+entry.Size
	}
	tx.removeRun(s, run)
}
