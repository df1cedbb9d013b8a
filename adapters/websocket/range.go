package websocket

import (
	"bytes"
	"math"

	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

func (r *request) parseRange(args *arguments) (p *problem) {
	r.span = core.RangeOptions{End: core.MaxID(), Count: defaultRangeCount, MaxBytes: maxRangeBytes}
	if v := args.get("start"); v != nil && !v.is("-") {
		if r.span.Start, p = v.id("start"); p != nil {
			return p
		}
	}
	if v := args.get("end"); v != nil && !v.is("+") {
		if r.span.End, p = v.id("end"); p != nil {
			return p
		}
		if !bytes.ContainsRune(v.unquote(), '-') { // all of that millisecond
			r.span.End.Seq = math.MaxUint64
		}
	}
	if v := args.get("count"); v != nil {
		count, p := v.count("count", maxRangeCount)
		if p != nil {
			return p
		}
		r.span.Count = int64(count)
	}
	if v := args.get("reverse"); v != nil {
		r.span.Reverse, p = v.flag("reverse")
	}
	return p
}

func (r *request) readRange(tx *broker.Tx) (frame, error) {
	span := r.span
	span.Count++ // one more shows whether there is another page
	entries, err := tx.Range(r.stream, span)
	if unlessNoStream(err) != nil {
		return nil, err
	}
	return pageFrame{r.ref, r.span, entries}, nil
}

// pageFrame answers a range. It has up to one entry more than span.Count.
type pageFrame struct {
	ref     ref
	span    core.RangeOptions
	entries core.Entries
}

func (f pageFrame) size() int {
	return frameOverhead + len(f.ref) + f.entries.Size() + entryOverhead*f.entries.Len()
}

func (f pageFrame) appendTo(dst []byte, spill spill) []byte {
	entries := make([]core.Entry, 0, f.entries.Len())
	for entry, err := range f.entries.All() { // before any part is written
		if err != nil {
			return errorFrame{ref: f.ref, problem: &problem{codeInternal, err.Error()}}.appendTo(dst, nil)
		}
		entries = append(entries, entry)
	}
	out, count := append(appendOK(dst, f.ref), `,"entries":[`...), int64(len(entries))
	e := fieldjson.Borrow()
	defer e.Return()
	var last core.ID
	for _, entry := range entries[:min(count, f.span.Count)] {
		out, last = append(appendEntry(out, e, entry, spill), "},"...), entry.ID
	}
	out = closeArray(out)
	if cut := count > f.span.Count || int64(f.entries.Size()) >= f.span.MaxBytes; cut {
		if next, ok := jsonapi.NextPage(f.span, last); ok {
			out = appendID(append(out, `,"next":`...), next)
		}
	}
	return append(out, '}')
}
