// Package diagnosis says what needs attention in a broker, why, and what to do next. Its rules are functions from
// facts to findings, and a [History] gives them the past. Time is passed in, as Unix milliseconds.
//
// It may import core and the packages under internal. docs/diagnosis.md describes each finding.
package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
)

// Severity is how urgent a Finding is. Greater values are worse.
type Severity uint8

const (
	// OK describes a group about which there is nothing else to say.
	OK Severity = iota
	// Info is worth knowing, and needs no action.
	Info
	// Warning needs attention soon.
	Warning
	// Critical means that entries are being lost, refused or left unprocessed.
	Critical
)

func (s Severity) String() string { return [...]string{"ok", "info", "warning", "critical"}[s] }

// Finding is one thing that needs attention or is worth knowing.
type Finding struct {
	Severity Severity
	// Kind is what it is about: "group", "dead_letters", "stream", "subject", "bridge", "disk", "memory" or "cluster".
	// Code names the rule, and Title says the same for people.
	Kind, Code, Title string
	// Name is that of a bridge, a node, a subject or a limit.
	Stream, Group, Name string
	// Members are up to 10 of the group's consumers that it concerns.
	Members []string
	// Count is the entries, messages, batches or bytes that Cause speaks of.
	Count int64
	// ETA is the milliseconds until a group will have caught up, and At is when it began or last happened. Either may be 0.
	ETA, At int64
	// Cause and Next are sentences. Names in them are quoted, with control characters escaped.
	Cause, Next string
	// Command is a line for a POSIX shell, or empty.
	Command string

	rule rule
}

// rule is an index into rules.
type rule uint8

// Among findings of one severity, the causes come before their effects.
const (
	noLeader rule = iota
	diskStalled
	diskFull
	memoryFull
	refusingAppends
	bridgeDown
	memberUnreachable
	memberDisk
	memberBehind
	diskNearlyFull
	memoryNearlyFull
	noActiveMembers
	noMembers
	deadLettersRefused
	memberGone
	stalled
	lostUnread
	fallingBehind
	oldPending
	deadLetters
	abandoned
	leadershipMoved
	paused
	awaitingMembers
	catchingUp
	atMaxPending
	heldByKey
	retrying
	bridgeLosses
	uncaptured
	lostEarlier
	working
	caughtUp
)

var rules = [...]struct{ kind, code, title string }{
	noLeader:           {"cluster", "no_leader", "No leader"},
	diskStalled:        {"disk", "disk_stalled", "Commits have stalled"},
	diskFull:           {"disk", "disk_full", "Disk full"},
	memoryFull:         {"memory", "memory_full", "At its limit"},
	refusingAppends:    {"stream", "refusing_appends", "Refusing appends"},
	bridgeDown:         {"bridge", "bridge_down", "Bridge disconnected"},
	memberUnreachable:  {"cluster", "node_unreachable", "Node unreachable"},
	memberDisk:         {"cluster", "node_disk", "Disk trouble on a node"},
	memberBehind:       {"cluster", "node_behind", "Node behind"},
	diskNearlyFull:     {"disk", "disk_nearly_full", "Disk nearly full"},
	memoryNearlyFull:   {"memory", "memory_nearly_full", "Near its limit"},
	noActiveMembers:    {"group", "no_active_members", "No active members"},
	noMembers:          {"group", "no_members", "No members"},
	deadLettersRefused: {"group", "dead_letters_refused", "Dead letters refused"},
	memberGone:         {"group", "member_gone", "Entries held by an absent member"},
	stalled:            {"group", "stalled", "Stalled"},
	lostUnread:         {"group", "lost_unread", "Lost unread"},
	fallingBehind:      {"group", "falling_behind", "Falling behind"},
	oldPending:         {"group", "old_pending", "Old pending entry"},
	deadLetters:        {"dead_letters", "dead_letters", "Dead letters"},
	abandoned:          {"group", "abandoned", "Abandoned"},
	leadershipMoved:    {"cluster", "leadership_moved", "Leadership moved"},
	paused:             {"group", "paused", "Paused"},
	awaitingMembers:    {"group", "awaiting_members", "Waiting for members to reconnect"},
	catchingUp:         {"group", "catching_up", "Catching up"},
	atMaxPending:       {"group", "at_max_pending", "At max_pending"},
	heldByKey:          {"group", "held_by_key", "Held by key"},
	retrying:           {"group", "retrying", "Retrying"},
	bridgeLosses:       {"bridge", "bridge_losses", "Messages not carried"},
	uncaptured:         {"subject", "uncaptured", "Nothing captures this subject"},
	lostEarlier:        {"group", "lost_unread", "Lost unread"},
	working:            {"group", "working", "Working"},
	caughtUp:           {"group", "caught_up", "Caught up"},
}

// Report is the worst findings of a diagnosis. Set its Limit, apply the rules, and then call Finish.
type Report struct {
	// Limit is the most findings that it keeps.
	Limit    int
	Findings []Finding
	// Omitted counts the findings beyond Limit.
	Omitted int
	// Streams and Groups count those that were examined.
	Streams, Groups int
}

// add completes a finding that has its details, and keeps it. The cause is a format for args.
func (r *Report) add(rule rule, severity Severity, f Finding, cause string, args ...any) {
	f.rule, f.Severity, f.Cause = rule, severity, fmt.Sprintf(cause, args...)
	f.Kind, f.Code, f.Title = rules[rule].kind, rules[rule].code, rules[rule].title
	if r.Findings = append(r.Findings, f); len(r.Findings) > 4*r.Limit {
		r.Finish()
	}
}

// Finish sorts the findings, the worst first, and drops those beyond the limit.
func (r *Report) Finish() {
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		if order := cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.rule, b.rule), cmp.Compare(b.Count, a.Count)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	kept := min(len(r.Findings), r.Limit)
	r.Findings, r.Omitted = r.Findings[:kept], r.Omitted+len(r.Findings)-kept
}

// severe returns the first severity if the condition holds, and otherwise the second.
func severe(condition bool, then, otherwise Severity) Severity {
	if condition {
		return then
	}
	return otherwise
}
