package admin

import (
	"cmp"

	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// readRange also describes the stream as it was at the read, so that a client which polls can tell what it has missed.
func (r *request) readRange() (any, error) {
	count := r.count("count", defaultCount)
	span := core.RangeOptions{Count: int64(count) + 1, MaxBytes: maxEntryBytes, Reverse: r.flag("reverse")} // one more shows whether there is another page
	span.Start, span.End = r.span()
	var total int64
	var info core.StreamInfo
	entries, err := call(r, func(tx *broker.Tx) (entries core.Entries, err error) {
		if total, err = countRange(tx, r.stream, span.Start, span.End); err != nil {
			return entries, err
		} else if entries, err = tx.Range(r.stream, span); err == nil {
			info, err = tx.Stream(r.stream) // last, since a read from the disk lets the stream change
		}
		return entries, err
	})
	if err != nil {
		return nil, err
	}
	views := []entryView{}
	var last core.ID
	for entry, err := range entries.All() {
		if err != nil {
			return nil, err
		} else if len(views) < count {
			views, last = append(views, viewOf(entry, 0)), entry.ID
		}
	}
	answer := object{"entries": views, "total": total, "stream": object{
		"number": info.Number, "length": info.Len, "entries_added": info.EntriesAdded, "last_id": info.LastID.String(),
	}}
	if next, ok := jsonapi.NextPage(span, last); ok && (entries.Len() > count || entries.Size() >= maxEntryBytes) {
		answer["next"] = next.String()
	}
	return answer, nil
}

// countRange counts the entries from start to end, both included.
func countRange(tx *broker.Tx, stream string, start, end core.ID) (int64, error) {
	below, ok := start.Previous()
	if !ok {
		below = start // no entry has the ID 0-0
	}
	from, errFrom := tx.OrdinalAfter(stream, below)
	to, errTo := tx.OrdinalAfter(stream, end)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return 0, err
	}
	countFrom := func(ordinal uint64) (int64, error) {
		view, err := tx.NewView(stream, ordinal, nil)
		if err != nil {
			return 0, err
		}
		return tx.ViewLag(view, true)
	}
	all, errFrom := countFrom(from)
	beyond, errTo := countFrom(to)
	return max(all-beyond, 0), cmp.Or(errFrom, errTo)
}
