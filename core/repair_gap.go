package core

// gapNote is the key of a note that a repair leaves on each stream: the stream's last ID
// before a gap in the log. A declared group that was created within the gap is lost, and the
// next start creates it again. If it then started at the end, it would skip every entry since
// the gap. It starts at the noted ID instead.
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

// ForgetGaps removes the notes that a repair left. Package broker calls it at startup, once
// all groups are declared.
func (e *Engine) ForgetGaps(tx *Tx) {
	for _, s := range e.streams {
		if s.notes[gapNote] != "" {
			tx.setGapNote(s, "")
		}
	}
}

// startAtEnd sets the cursor of a new declared group to the end of the stream, or to the ID in
// the gap note if that is lower.
func (tx *Tx) startAtEnd(g *group) {
	s := g.stream
	if before, err := ParseID(s.notes[gapNote]); err == nil && before.Less(s.last) {
		tx.skipTo(setCursor, g, before, 0, unknownRead)
	} else {
		tx.skipTo(setCursor, g, s.last, s.entries.Next(), unknownRead)
	}
}
