package block

import (
	"runtime"
	"sync/atomic"
)

// readAhead is how many blocks are loaded before a reader asks for them.
const readAhead = 16

// hold keeps files from being deleted.
type hold struct {
	files    []*file
	released atomic.Bool
}

// holdFiles counts a reader for the file of each cold span.
func holdFiles(spans []span) *hold {
	h := new(hold)
	for _, s := range spans {
		if n := len(h.files); s.body == nil && (n == 0 || h.files[n-1] != s.file) {
			s.file.readers.Add(1)
			h.files = append(h.files, s.file)
		}
	}
	return h
}

func (h *hold) release() {
	if !h.released.Swap(true) {
		for _, f := range h.files {
			f.readers.Add(-1)
		}
	}
}

// Hold keeps the selection's files from being deleted until the selection has been read once
// or is garbage collected. It must be called before the engine changes.
func (s *Selection) Hold() {
	for i := range s.spans {
		if s.spans[i].body == nil {
			h := holdFiles(s.spans[i:])
			s.hold = &h
			runtime.AddCleanup(s.hold, (*hold).release, h)
			return
		}
	}
}

// Release undoes Hold.
func (s *Selection) Release() {
	if s.hold != nil {
		(*s.hold).release()
	}
}

// ReadAhead starts to load the cold blocks that follow a forward selection.
func (l *List) ReadAhead(s *Selection) {
	if len(s.spans) == 0 || s.spans[len(s.spans)-1].body != nil {
		return
	}
	last := s.spans[len(s.spans)-1]
	l.readAhead(last.ordinal + uint64(last.from))
}

// ReadAheadOf is ReadAhead for a segment.
func (l *List) ReadAheadOf(s *Segment) {
	if s.block.body == nil {
		l.readAhead(s.From)
	}
}

func (l *List) readAhead(ordinal uint64) {
	following := l.blocks[l.index(ordinal)+1:]
	var spans [readAhead]span
	n := 0
	for ; n < min(len(following), readAhead) && following[n].body == nil; n++ {
		spans[n] = span{location: following[n].location, to: following[n].n}
	}
	loadAhead(spans[:n])
}

// loadAhead loads cold spans in the background. It does nothing while the middle span is in
// memory, so that loads happen in batches.
func loadAhead(spans []span) {
	if len(spans) == 0 {
		return
	}
	probe := spans[len(spans)/2]
	if probe.body != nil || probe.file.store.cache.limit < 4*readAhead*targetSize || probe.inMemory() != nil {
		return
	}
	wanted := append([]span(nil), spans...)
	h := holdFiles(wanted)
	started := probe.file.store.options.Background(func() {
		defer h.release()
		for _, s := range wanted {
			if s.body == nil && s.size <= targetSize {
				_, _ = s.load(int(s.to)) // the reader will meet the error itself
			}
		}
	})
	if !started {
		h.release()
	}
}
