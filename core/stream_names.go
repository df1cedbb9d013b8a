package core

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
)

// DeclaredGroup is a group that a declared stream always has.
type DeclaredGroup struct {
	Name string
	// StartAtEnd makes the group skip the entries that are there when it is made.
	StartAtEnd bool
}

// Declare creates a stream and its groups if they are missing, and keeps them in existence for
// as long as the Engine runs. If an operation removes one, it is created again in the same
// batch. Several declarations of one stream add up.
func (tx *Tx) Declare(stream string, groups ...DeclaredGroup) error {
	err := checkName("stream", len(stream))
	for _, g := range groups {
		err = cmp.Or(err, checkName("group", len(g.Name)))
	}
	if err != nil {
		return err
	}
	tx.e.declared[stream] = append(tx.e.declared[stream], groups...)
	tx.find(stream)
	tx.ensureDeclared(stream)
	return nil
}

// declaredGroups returns the groups that are configured for a stream's name, and then those that
// are declared. It returns false if the name is neither configured nor declared.
func (e *Engine) declaredGroups(name string) ([]DeclaredGroup, bool) {
	groups, declared := e.declared[name]
	if c := e.configured[name]; c != nil {
		return slices.Concat(c.groups, groups), true
	}
	return groups, declared
}

// Declaration says what Configure and Declare have set for a stream's name and a group's.
type Declaration struct {
	// Stream and Group say that it is created again whenever it is removed.
	Stream, Group bool
	// Retention and Policy say that the configuration has one.
	Retention, Policy bool
}

// Declared returns the Declaration of a stream and one of its groups, which need not exist.
func (tx *Tx) Declared(stream, group string) Declaration {
	groups, declared := tx.e.declaredGroups(stream)
	return Declaration{
		Stream: declared, Group: slices.ContainsFunc(groups, func(d DeclaredGroup) bool { return d.Name == group }),
		Retention: tx.e.retention[stream] != nil, Policy: !tx.e.configured[stream].policyOf(group).isZero(),
	}
}

// ensureDeclared creates the stream and groups that are configured or declared for a name, if
// they are missing.
func (tx *Tx) ensureDeclared(name string) {
	groups, declared := tx.e.declaredGroups(name)
	if !declared {
		return
	}
	defer tx.keepImport()()
	s := tx.e.streams[name]
	if s == nil {
		s = tx.newStream(name)
	}
	for _, g := range groups {
		if s.groups.get(g.Name) != nil {
			continue
		}
		made := tx.newGroup(s, g.Name)
		tx.adoptPolicy(made, false)
		if g.StartAtEnd {
			tx.startAtEnd(made)
		}
	}
}

// newStream makes a stream under a name that has none. Unless it is declared, checkNewStream must come first.
func (tx *Tx) newStream(name string) *stream {
	tx.displace(name)
	tx.doNamed(makeStream, name, tx.e.lastNumber+1)
	return tx.e.at.stream
}

func (tx *Tx) removeStream(s *stream) {
	tx.in(s).do(dropStream)
	tx.ensureDeclared(s.name)
}

// CreateStream makes an empty stream, unless there is one with that name.
func (tx *Tx) CreateStream(stream string) error {
	err := tx.checkNewStream(stream)
	if err == nil && tx.find(stream) == nil {
		tx.newStream(stream)
	}
	return err
}

// DeleteStream removes a stream with its groups, and reports whether there was one.
func (tx *Tx) DeleteStream(stream string) bool {
	s := tx.find(stream)
	if s != nil {
		tx.removeStream(s)
	}
	return s != nil
}

// DeleteAllStreams removes every stream.
func (tx *Tx) DeleteAllStreams() {
	tx.dependOn(tx.e.namesChanged)
	all := make([]*stream, 0, len(tx.e.streams))
	for _, s := range tx.e.byHash.From(sorted.Key{}) {
		all = append(all, *s)
	}
	for _, s := range all {
		tx.removeStream(s)
	}
}

// Rename gives a stream another name, in place of any stream or value that has it. It
// returns ErrInvalid if dead letters would then go round in a loop.
func (tx *Tx) Rename(stream, to string) error {
	s := tx.find(stream)
	if s == nil {
		return ErrNoStream
	}
	if err := checkName("stream", len(to)); err != nil || stream == to {
		return err
	}
	if err := tx.e.checkRename(s, to); err != nil {
		return err
	}
	if old := tx.e.streams[to]; old != nil {
		tx.in(old).do(dropStream)
	}
	tx.DeleteValue(to)
	if s.bySubject != nil {
		tx.dropIndexBefore(s, s.bySubject.Unaddressed())
	}
	tx.leaveAll(s) // they joined under the old name
	tx.in(s).doNamed(renameStream, to)
	tx.adoptConfiguredRetention(s, false)
	tx.dropConflictingSubjects(s)
	for _, g := range s.groups {
		tx.adoptPolicy(g, false)
	}
	tx.ensureDeclared(to)
	tx.ensureDeclared(stream)
	return nil
}

// Scan lists the names of about count streams, and returns the cursor that
// lists more, or 0 at the end. A scan that starts at 0 and reaches the end has
// shown every name that was in use throughout, once.
func (tx *Tx) Scan(cursor uint64, count int64) (names []string, next uint64) {
	return tx.scanBelow(cursor, endOfScan, count)
}

// scanBelow is Scan for the streams that come before the cursor end.
func (tx *Tx) scanBelow(cursor, end uint64, count int64) (names []string, next uint64) {
	tx.dependOn(tx.e.namesChanged)
	var expired []*stream
	var previous uint64
	count = orAll(count)
	for key, s := range tx.e.byHash.From(sorted.Key{Ms: cursor}) {
		if key.Ms >= end {
			break
		} else if count <= 0 && key.Ms != previous {
			next = key.Ms
			break
		}
		count, previous = count-1, key.Ms
		if (*s).expired(tx.now) {
			expired = append(expired, *s)
		} else {
			names = append(names, (*s).name)
		}
	}
	for _, s := range expired {
		if tx.find(s.name) != nil {
			names = append(names, s.name)
		}
	}
	return names, next
}

// Streams returns the number of streams, and how many of them have an expiry.
func (tx *Tx) Streams() (all, expiring int) {
	tx.dependOn(tx.e.namesChanged)
	return len(tx.e.streams), tx.e.expiries.Len()
}
