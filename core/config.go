package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/internal/cycle"
	"github.com/weirmq/weir/internal/subject"
)

// ConfiguredStream is the configuration for one stream name.
type ConfiguredStream struct {
	Name      string
	Retention Retention
	Groups    []ConfiguredGroup
	// Subjects are the filters of the subjects that it captures. They must overlap no other stream's.
	Subjects []string
}

// ConfiguredGroup is a group of a ConfiguredStream.
type ConfiguredGroup struct {
	DeclaredGroup
	Policy Policy
}

// configuration is a ConfiguredStream's subjects and groups.
type configuration struct {
	subjects []string
	groups   []DeclaredGroup
	policies map[string]*Policy // those that are not zero
}

func configurationOf(s *ConfiguredStream) *configuration {
	c := &configuration{subjects: append([]string(nil), s.Subjects...)}
	for _, g := range s.Groups {
		if c.groups = append(c.groups, g.DeclaredGroup); g.Policy.isZero() {
			continue
		} else if c.policies == nil {
			c.policies = map[string]*Policy{}
		}
		g.Policy.Backoff = slices.Clone(g.Policy.Backoff)
		c.policies[g.Name] = &g.Policy
	}
	return c
}

// ConfigureOptions varies Configure.
type ConfigureOptions struct {
	// KeepRunTime decides what happens to a policy or retention that a client has set. If
	// true, only the keys that have changed in the configuration since then are overwritten.
	// If false, a configured policy or retention replaces the client's entirely, and a value
	// whose name the configuration needs is renamed.
	KeepRunTime bool
	// AllowConflicts accepts a configuration that conflicts with subjects or dead-letter
	// streams that clients have set. The clients' settings win. It also accepts one that needs a
	// value's name for a stream. That value is renamed.
	AllowConflicts bool
}

// Configured is what Configure did.
type Configured struct {
	Retentions []Replaced[Retention]
	Policies   []Replaced[Policy]
	// Conflicts lists the conflicts that AllowConflicts accepted.
	Conflicts []error
}

// Replaced is a change to the settings of a stream or group that existed before.
type Replaced[T any] struct {
	Stream, Group string
	Old, New      T
}

// Configure replaces the previous configuration, or returns an error and changes nothing. It
// applies Declare and Retain to each stream. It removes a policy or retention that an earlier
// call set and this one lacks. It never removes a stream or group.
func (tx *Tx) Configure(streams []ConfiguredStream, opts ConfigureOptions) (result Configured, _ error) {
	next, err := tx.prepareConfiguration(streams, opts)
	if err != nil {
		return result, err
	}
	e, first := tx.e, tx.e.configured == nil
	tx.Isolate()
	for name := range e.configured {
		delete(e.retention, name)
	}
	e.configured, e.captures.configured, result.Conflicts = next.byName, next.captures, next.conflicts
	e.configuredDeadLetters = deadLettersOf(streams)
	for _, v := range tx.valuesInTheWay(streams) {
		tx.displace(v.name)
	}
	for _, c := range streams {
		if delete(e.retention, c.Name); c.Retention != (Retention{}) {
			e.retention[c.Name] = &c.Retention
		}
	}
	for _, each := range e.byHash.From(sorted.Key{}) {
		s := *each
		old, known := s.effectiveRetention(), !first || s.stored != nil // a configured retention is not stored
		if tx.adoptConfiguredRetention(s, opts.KeepRunTime); known && s.effectiveRetention() != old {
			result.Retentions = append(result.Retentions, Replaced[Retention]{s.name, "", old, s.effectiveRetention()})
		}
		for _, g := range s.groups {
			old := g.policy.Policy
			if tx.adoptPolicy(g, opts.KeepRunTime); !g.policy.equal(&old) {
				result.Policies = append(result.Policies, Replaced[Policy]{s.name, g.name, old, g.policy.Policy})
			}
		}
	}
	for _, c := range streams {
		tx.find(c.Name) // removes the stream if it has expired
		tx.ensureDeclared(c.Name)
	}
	return result, nil
}

// CheckConfiguration returns the error that Configure would with KeepRunTime, and changes nothing.
func (tx *Tx) CheckConfiguration(streams []ConfiguredStream) error {
	_, err := tx.prepareConfiguration(streams, ConfigureOptions{KeepRunTime: true})
	return err
}

// prepared is a configuration that has been checked against the streams as they are.
type prepared struct {
	byName    map[string]*configuration
	captures  subject.Trie[string]
	conflicts []error
}

func (tx *Tx) prepareConfiguration(streams []ConfiguredStream, opts ConfigureOptions) (*prepared, error) {
	p, names := &prepared{byName: make(map[string]*configuration, len(streams))}, make([]string, len(streams))
	for i := range streams {
		if err := streams[i].check(); err != nil {
			return nil, fmt.Errorf("stream %.200q: %w", streams[i].Name, err)
		}
		p.byName[streams[i].Name], names[i] = configurationOf(&streams[i]), streams[i].Name
	}
	next := func(name string) []string { return targets(p.byName[name], tx.e.streams[name], opts.KeepRunTime) }
	for loop := findLoop(names, next); loop != nil; loop = findLoop(names, next) {
		if !opts.AllowConflicts || !p.breakLoop(tx.e, loop) {
			return nil, loopError(loop)
		}
	}
	p.conflicts = append(p.conflicts, tx.configuredCaptures(streams, &p.captures)...)
	if len(p.conflicts) > 0 && !opts.AllowConflicts {
		return nil, p.conflicts[0]
	} else if found := tx.valuesInTheWay(streams); len(found) > 0 && opts.KeepRunTime && !opts.AllowConflicts {
		return nil, fmt.Errorf("%w; leave it out until that value is deleted or renamed", wrongType(found[0].name, found[0].typ, StreamKey))
	}
	return p, nil
}

// breakLoop removes one dead-letter stream of a loop from the configuration, and reports
// whether it found one. It prefers a setting that is not yet in effect.
func (p *prepared) breakLoop(e *Engine, loop []string) bool {
	for _, evenInForce := range []bool{false, true} {
		for i, name := range loop[:len(loop)-1] {
			c := p.byName[name]
			for j := 0; c != nil && j < len(c.groups); j++ {
				origin, policy := Origin{Stream: name, Group: c.groups[j].Name}, c.policyOf(c.groups[j].Name)
				if policy.DeadLetter == loop[i+1] && (evenInForce || e.deadLetterStreamOf(origin) != loop[i+1]) {
					policy.DeadLetter = ""
					p.conflicts = append(p.conflicts, fmt.Errorf("the dead_letter of group %.200q of stream %.200q is left out: %w", origin.Group, name, loopError(loop)))
					return true
				}
			}
		}
	}
	return false
}

func (c *ConfiguredStream) check() error {
	err := cmp.Or(checkName("stream", len(c.Name)), c.Retention.check())
	for _, g := range c.Groups {
		err = cmp.Or(err, checkName("group", len(g.Name)), g.Policy.check())
	}
	for _, filter := range c.Subjects {
		err = cmp.Or(err, checkFilters([]string{filter}))
	}
	return err
}

// policyOf returns the zero Policy if c is nil or lacks the group.
func (c *configuration) policyOf(group string) *Policy {
	if c == nil || c.policies[group] == nil {
		return &noPolicy.Policy
	}
	return c.policies[group]
}

// targets returns the dead-letter streams that the groups of s would have under c. Both c and
// s may be nil.
func targets(c *configuration, s *stream, keepRunTime bool) (names []string) {
	if c != nil {
		for _, g := range c.groups {
			names = append(names, c.policyOf(g.Name).DeadLetter)
		}
	}
	if s != nil {
		for _, g := range s.groups {
			names = append(names, g.policyUnder(c, keepRunTime).DeadLetter)
		}
	}
	return names
}

// liveTargets returns the dead-letter streams that a stream's groups have now, and those that
// they would have after a restart.
func (e *Engine) liveTargets(name string) []string {
	names := targets(e.configured[name], nil, false)
	if s := e.streams[name]; s != nil {
		for _, g := range s.groups {
			names = append(names, g.policy.DeadLetter)
		}
	}
	return names
}

// checkDeadLetter returns an error unless a group of the stream may have that dead-letter stream.
func (tx *Tx) checkDeadLetter(stream, target string) error {
	if err := tx.checkNewStream(target); err != nil && target != "" {
		return err
	}
	return checkLoop([]string{stream}, func(name string) []string {
		if name == stream {
			return []string{target}
		}
		return tx.e.liveTargets(name)
	})
}

func (e *Engine) checkRename(s *stream, to string) error {
	return checkLoop([]string{to}, func(name string) []string {
		switch name {
		case to:
			return targets(e.configured[to], s, false)
		case s.name:
			return targets(e.configured[name], nil, false)
		}
		return e.liveTargets(name)
	})
}

func checkLoop(starts []string, targets func(string) []string) error {
	if loop := findLoop(starts, targets); loop != nil {
		return loopError(loop)
	}
	return nil
}

// findLoop returns a loop of dead-letter streams, or nil. It ignores empty targets.
func findLoop(starts []string, targets func(string) []string) []string {
	return cycle.Find(starts, func(name string) []string {
		return slices.DeleteFunc(targets(name), func(target string) bool { return target == "" })
	})
}

func loopError(loop []string) error {
	return refusal{ErrInvalid, "dead letters would go round in a loop: " + cycle.Describe(loop)}
}
