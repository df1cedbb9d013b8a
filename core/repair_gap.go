package core

// A declared group that was made inside a gap in the log is lost with the gap, and the
// next start makes it again. If it starts at the end, it would skip every entry since. So
// a repair notes on each stream its last ID before the gap, and such a group starts there.

const gapNote = "gap"

func (e checkpointSource) NoteGap(atLastID bool) {
	tx := e.beginRepair()
	defer e.Seal(nil)
	defer tx.keepImport()()
	for _, s := range e.streams {
		var before ID
		if atLastID {
			before = s.last
		}
		if s.notes[gapNote] == "" {
			tx.setGapNote(s, before.String())
		}
	}
}

func (tx *Tx) setGapNote(s *stream, value string) {
	tx.emit(appendNames(tx.in(s).start(noteStream), []string{gapNote, value}))
}

// ForgetGaps is for package broker, once a start has declared all its groups.
func (e *Engine) ForgetGaps(tx *Tx) {
	for _, s := range e.streams {
		if s.notes[gapNote] != "" {
			tx.setGapNote(s, "")
		}
	}
}

// startAtEnd places a declared group that is to skip the entries from before it was made.
func (tx *Tx) startAtEnd(g *group) {
	s := g.stream
	if before, err := ParseID(s.notes[gapNote]); err == nil && before.Less(s.last) {
		tx.skipTo(setCursor, g, before, 0, unknownRead)
	} else {
		tx.skipTo(setCursor, g, s.last, s.entries.Next(), unknownRead)
	}
}
