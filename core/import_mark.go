package core

// A stream that is being imported has a note, its mark, with three parts:
//
//	until token source
//
// While until is not 0, the stream's retention and its groups' policies are suspended. The
// import ends, and until is set to 0, when that time passes or when the stream is used. Any
// effect counts as use unless it comes from the import or only changes a setting; the import
// then ends in the same batch. A group that an import created has a note too.

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	importNote = "import"
	// importTimeout is how long a stream stays marked after an import last began on it.
	importTimeout = 7 * 24 * 60 * 60 * 1000
)

type importMark struct {
	until         int64
	token, source string
}

func (s *stream) importMark() (m importMark) {
	until, rest, _ := strings.Cut(s.notes[importNote], " ")
	m.until, _ = strconv.ParseInt(until, 10, 64) // 0 if there is no note
	m.token, m.source, _ = strings.Cut(rest, " ")
	return m
}

func (tx *Tx) setImportMark(s *stream, m importMark) {
	tx.emit(appendNames(tx.in(s).start(noteStream), []string{importNote, fmt.Sprint(m.until, " ", m.token, " ", m.source)}))
}

func (tx *Tx) endImport(s *stream) {
	tx.setImportMark(s, importMark{token: "-", source: s.importMark().source})
}

// refreshImporting updates s.importing after a change to the stream's notes. When an import
// ends, it resumes retention and policies.
func (e *Engine) refreshImporting(s *stream) {
	until, was := s.importMark().until, s.importing
	if s.importing = until > 0; s.importing {
		e.planSweep(s, until)
	} else if was {
		e.refreshRetention(s)
		for _, g := range s.groups {
			e.reschedule(g)
		}
	}
}

// endImportOnUse ends the current stream's import if the effect that was just applied counts
// as use.
func (tx *Tx) endImportOnUse(k kind) {
	switch k {
	case useStream, useGroup, useConsumer, setState, dropState:
	case makeIndex, indexEntries, dropIndex:
	case setPolicy, setRetention, setMarker, setSubjects, noteStream, noteGroup:
	default:
		if !tx.keepsImport {
			tx.endImport(tx.e.at.stream)
		}
	}
}

// keepImport stops this Tx's changes from ending an import, until end is called.
func (tx *Tx) keepImport() (end func()) {
	was := tx.keepsImport
	tx.keepsImport = true
	return func() { tx.keepsImport = was }
}

// sweepImporting replaces the sweep while a stream is being imported. It ends the import once
// that has timed out.
func (tx *Tx) sweepImporting(s *stream) {
	if until := s.importMark().until; until > tx.now {
		tx.e.planSweep(s, until)
	} else {
		tx.endImport(s)
	}
}
