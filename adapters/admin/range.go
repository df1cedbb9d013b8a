package admin

import (
	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) readRange() (any, error) {
	count := r.count("count", defaultCount)
	span := core.RangeOptions{Count: int64(count) + 1, MaxBytes: maxEntryBytes, Reverse: r.flag("reverse")} // one more shows whether there is another page
	span.Start, span.End = r.span()
	entries, err := call(r, func(tx *broker.Tx) (core.Entries, error) { return tx.Range(r.stream, span) })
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
	answer := object{"entries": views}
	if next, ok := jsonapi.NextPage(span, last); ok && (entries.Len() > count || entries.Size() >= maxEntryBytes) {
		answer["next"] = next.String()
	}
	return answer, nil
}
