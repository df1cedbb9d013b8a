package core

// These methods tell Options.Appended more about its entry. They must not be called at any other time.

// AppendedHasNote reports whether the entry's stream has a note under a key.
func (e *Engine) AppendedHasNote(key string) bool { return e.at.stream.notes[key] != "" }

// AppendedPrevious returns the ordinal of the entry before it on its subject, even if it is about to replace that one.
// It returns 0 if there is none, or if the stream has no complete index.
func (e *Engine) AppendedPrevious(entry Entry) uint64 {
	if x := e.at.stream.completeIndex(); x != nil {
		if indexed, ok := x.Get(entry.Ordinal); ok {
			return indexed.Subject.Before(entry.Ordinal)
		}
	}
	return 0
}
