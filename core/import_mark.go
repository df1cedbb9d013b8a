package core

// A stream that is being imported is marked by a note:
//
//	until token source
//
// While until is not 0, its retention and its groups' policies rest. The first effect
// on it that is neither the import's nor a setting sets until to 0 in the same batch,
// and so does that time coming. A group that an import made has a note too.

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	importNote = "import"
	// importTimeout is how long a mark outlives the latest import.
	importTimeout = 7 * 24 * 60 * 60 * 1000
)

type importMark struct {
	until         int64
	token, source string
}

func (s *stream) importMark() (m importMark) {
	until, rest, _ := strings.Cut(s.notes[importNote], " ")
	m.until, _ = strconv.ParseInt(until, 10, 64) // no note is no mark
	m.token, m.source, _ = strings.Cut(rest, " ")
	return m
}

func (tx *Tx) setImportMark(s *stream, m importMark) {
	tx.emit(appendNames(tx.in(s).start(noteStream), []string{importNote, fmt.Sprint(m.until, " ", m.token, " ", m.source)}))
}

func (tx *Tx) endImport(s *stream) {
	tx.setImportMark(s, importMark{token: "-", source: s.importMark().source})
}

// refreshImporting follows any change to a stream's notes.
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

// endImportOnUse is for an effect that has just been applied to a marked stream.
func (tx *Tx) endImportOnUse(k kind) {
	switch k {
	case useStream, useGroup, useConsumer, setState, dropState:
	case setPolicy, setRetention, setSubjects, noteStream, noteGroup:
	default:
		if !tx.keepsImport {
			tx.endImport(tx.e.at.stream)
		}
	}
}

// keepImport keeps changes from ending a mark, until the result is called.
func (tx *Tx) keepImport() (end func()) {
	was := tx.keepsImport
	tx.keepsImport = true
	return func() { tx.keepsImport = was }
}

// sweepImporting stands in for the sweep of a marked stream.
func (tx *Tx) sweepImporting(s *stream) {
	if until := s.importMark().until; until > tx.now {
		tx.e.planSweep(s, until)
	} else {
		tx.endImport(s)
	}
}
