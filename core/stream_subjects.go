package core

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/subject"
)

// captures says which streams store which subjects. It is derived.
type captures struct {
	configured subject.Trie[string]  // stream names, by the filters from Configure
	stored     subject.Trie[*stream] // streams, by the filters from SetSubjects

	names   []string // scratch
	streams []*stream
}

// Capturer returns the stream that stores messages on a subject, if there is one. If
// ConfigureOptions.AllowConflicts let two streams overlap, the stream that got the subject
// from SetSubjects wins.
func (tx *Tx) Capturer(subject string) (stream string, ok bool) {
	c := &tx.e.captures
	if c.streams = c.stored.AppendMatches(c.streams[:0], subject); len(c.streams) > 0 {
		s := c.streams[0]
		if clear(c.streams); tx.find(s.name) == s { // find removes it if it has expired
			return s.name, true
		}
	}
	if c.names = c.configured.AppendMatches(c.names[:0], subject); len(c.names) > 0 {
		return c.names[0], true
	}
	return "", false
}

// Capturers returns the sorted names of the streams that store any subject matching one of the
// filters. The filters must be valid.
func (tx *Tx) Capturers(filters ...string) (names []string) {
	for _, filter := range filters {
		names = tx.e.captures.configured.AppendOverlaps(names, filter)
		for _, s := range tx.e.captures.stored.AppendOverlaps(nil, filter) {
			if tx.find(s.name) == s {
				names = append(names, s.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Subjects returns the subject filters that a stream stores: first those from Configure, then
// those from SetSubjects.
func (tx *Tx) Subjects(stream string) []string {
	filters := slices.Clone(tx.e.configuredSubjects(stream))
	if s := tx.find(stream); s != nil {
		filters = append(filters, without(s.subjects, filters)...)
	}
	return filters
}

// Capturing reports whether a stream has subjects. Options.Appended may call it.
func (e *Engine) Capturing(stream string) bool {
	s := e.streams[stream]
	return s != nil && s.subjects != nil || e.configuredSubjects(stream) != nil
}

func (e *Engine) configuredSubjects(stream string) []string {
	if c := e.configured[stream]; c != nil {
		return c.subjects
	}
	return nil
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}

// CheckSubjects returns the error that SetSubjects would return, except that the stream need
// not exist.
func (tx *Tx) CheckSubjects(stream string, filters []string) error {
	if err := checkFilters(filters); err != nil {
		return err
	} else if missing := without(tx.e.configuredSubjects(stream), filters); len(missing) > 0 {
		return refusal{ErrInvalid, fmt.Sprintf("broker.yaml gives the stream the subjects %q, so they must stay", missing[0])}
	}
	if others := without(tx.Capturers(without(filters, tx.Subjects(stream))...), []string{stream}); len(others) > 0 {
		return refusal{ErrOverlap, fmt.Sprintf("the subjects overlap those of stream %.200q", others[0])}
	}
	return nil
}

// SetSubjects makes a stream store the subjects that match up to 1,024 filters, durably.
// They must include those that Configure has for its name, and overlap no other stream's.
func (tx *Tx) SetSubjects(stream string, filters []string) error {
	s := tx.find(stream)
	if s == nil {
		return ErrNoStream
	} else if err := tx.CheckSubjects(stream, filters); err != nil {
		return err
	}
	if own := without(filters, tx.e.configuredSubjects(stream)); !slices.Equal(own, s.subjects) {
		tx.emit(wire.AppendBytes(tx.in(s).start(setSubjects), appendNames(nil, own)))
	}
	return nil
}

// dropConflictingSubjects removes from a renamed stream the subjects that the configuration
// gives to another stream.
func (tx *Tx) dropConflictingSubjects(s *stream) {
	kept := slices.DeleteFunc(slices.Clone(s.subjects), func(filter string) bool {
		return len(without(tx.e.captures.configured.AppendOverlaps(nil, filter), []string{s.name})) > 0
	})
	if len(kept) < len(s.subjects) {
		tx.emit(wire.AppendBytes(tx.in(s).start(setSubjects), appendNames(nil, kept)))
	}
}

func (e *Engine) setSubjects(r *wire.Reader) {
	s, encoded := e.at.stream, wire.Reader{Rest: r.Bytes()}
	filters := readFilters(&encoded)
	if encoded.Bad {
		r.Fail()
	} else if e.capture(s, filters); filters == nil && s.saved {
		e.sections.Add(checkpoint.Delete, keyWith(s.key(nil), tagSubjects, 0), nil)
	}
}

func (e *Engine) capture(s *stream, filters []string) {
	for _, filter := range s.subjects {
		e.captures.stored.Remove(filter, s)
	}
	s.subjects = filters
	for _, filter := range filters {
		e.captures.stored.Add(filter, s)
	}
}

// configuredCaptures adds each stream's subjects to names. It returns an error for each one
// that overlaps the subjects that SetSubjects gave to another stream.
func (tx *Tx) configuredCaptures(streams []ConfiguredStream, names *subject.Trie[string]) (overlaps []error) {
	for _, c := range streams {
		for _, filter := range c.Subjects {
			for _, s := range tx.e.captures.stored.AppendOverlaps(nil, filter) {
				if s.name != c.Name && !s.expired(tx.now) {
					overlaps = append(overlaps, refusal{ErrOverlap, fmt.Sprintf("the subjects %q of stream %.200q overlap those that a client gave stream %.200q; "+
						"leave them out until that stream is changed or deleted", filter, c.Name, s.name)})
				}
			}
			names.Add(filter, c.Name)
		}
	}
	return overlaps
}
