package websocket

import (
	"strconv"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// label is the encoded keys "sub" and "stream" of a subscription's frames.
type label []byte

func newLabel(sub ref, stream string) label {
	return appendText(append(append([]byte(`"sub":`), sub...), `,"stream":`...), stream)
}

// entriesFrame is a batch of a subscription's entries.
type entriesFrame struct {
	sub     *subscription
	entries []broker.Delivered
}

func (f entriesFrame) size() int {
	size := frameOverhead + len(f.sub.label)
	for _, entry := range f.entries {
		size += entryOverhead + entry.Size()
	}
	return size
}

func (f entriesFrame) appendTo(dst []byte, spill spill) []byte {
	e := fieldjson.Borrow()
	defer e.Return()
	dst = append(append(dst, `{"op":"entries",`...), f.sub.label...)
	dst = append(dst, `,"entries":[`...)
	for _, entry := range f.entries {
		dst = appendEntry(dst, e, entry.Entry, spill)
		if f.sub.member != nil {
			dst = strconv.AppendInt(append(dst, `,"deliveries":`...), entry.Deliveries, 10)
		}
		dst = append(dst, "},"...)
	}
	return append(closeArray(dst), '}')
}

// gapFrame tells a tail of entries that were trimmed before it could read them.
type gapFrame struct {
	label          label
	after, through core.ID
}

func (f gapFrame) size() int { return frameOverhead + len(f.label) }

func (f gapFrame) appendTo(dst []byte, _ spill) []byte {
	dst = append(append(dst, `{"op":"gap",`...), f.label...)
	dst = appendID(append(dst, `,"after":`...), f.after)
	return append(appendID(append(dst, `,"through":`...), f.through), '}')
}
