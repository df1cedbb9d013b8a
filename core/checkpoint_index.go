package core

import (
	"github.com/weirmq/weir/core/internal/wire"
)

// workPerIndexPage is how much a saver counts a page of an index by subject, beyond its bytes.
const workPerIndexPage = 512

// saveIndex saves the pages that had changed when it was called. It may pause.
func (w *saver) saveIndex(key []byte, x *subjectIndex) {
	w.value = wire.AppendBytes(wire.AppendNumbers(w.value[:0], x.next, uint64(x.marker.ttl)), x.marker.fields)
	for _, r := range x.rollups {
		w.value = wire.AppendBytes(wire.AppendNumbers(w.value, r.below), r.subject)
	}
	w.save(keyWith(key, tagIndex, 0), w.value)
	for range x.Unsaved() {
		x.SaveNext(&w.value, func(page uint64, records []byte) { w.save(keyWith(key, tagIndexPage, page), records) })
		w.work += workPerIndexPage
		w.mayPause()
	}
}

// restoreIndex reads the section that comes before the pages of the current stream's index.
func (e *Engine) restoreIndex(r *wire.Reader) {
	if e.makeIndex(r); r.Bad {
		return
	}
	x := e.at.stream.bySubject
	x.next = r.Number()
	for e.setMarker(r); len(r.Rest) > 0; {
		e.addRollup(r)
	}
}

func (e *Engine) restoreIndexPage(x *subjectIndex, page uint64, r *wire.Reader) {
	x.RestorePage(page, r, []byte(x.stream.name), func(ordinal uint64) bool { return ordinal < x.next && x.stream.entries.Has(ordinal) })
	if e.indexChanged(x); x.Unsaved() > 0 {
		e.markUnsaved(x.stream)
	}
}
