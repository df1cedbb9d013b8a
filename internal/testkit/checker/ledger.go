package checker

import (
	"fmt"
	"maps"
	"slices"
)

// Fate is a reason why a Ledger need not look for a message any further.
type Fate string

// The fates. A message that a limit removed has none: the limit counts it.
const (
	Stored       Fate = "stored"
	Acked        Fate = "acknowledged"
	DeadLettered Fate = "dead-lettered"
)

// Ledger accounts for every message that a broker has accepted. Each account is one place
// that owes messages, such as a stream or a subscriber's session, and a message is known
// by a value that is unique in its account. The zero value is empty.
type Ledger struct {
	open  map[string]map[string]bool // by account and value
	fates map[Fate]int
}

// Accept records that the broker owes a message.
func (l *Ledger) Accept(account, value string) {
	if l.open == nil {
		l.open, l.fates = map[string]map[string]bool{}, map[Fate]int{}
	}
	if l.open[account] == nil {
		l.open[account] = map[string]bool{}
	}
	l.open[account][value] = true
}

// Settle records a message's fate. Only the first counts.
func (l *Ledger) Settle(account, value string, fate Fate) {
	if l.open[account][value] {
		delete(l.open[account], value)
		l.fates[fate]++
	}
}

// Open returns how many of an account's messages have no fate.
func (l *Ledger) Open(account string) int { return len(l.open[account]) }

// Count returns how many messages have had a fate.
func (l *Ledger) Count(fate Fate) int { return l.fates[fate] }

// Verify returns Violations unless each account has exactly as many messages without a
// fate as the broker says that its limits have removed.
func (l *Ledger) Verify(removedByLimits map[string]int) error {
	var found Violations
	for _, account := range slices.Sorted(maps.Keys(l.open)) {
		if open := slices.Sorted(maps.Keys(l.open[account])); len(open) != removedByLimits[account] {
			detail := fmt.Sprintf("%s lacks %d messages and its limits have counted %d: %.20q", account, len(open), removedByLimits[account], open[:min(len(open), 20)])
			found = append(found, Violation{Unaccounted, detail})
		}
	}
	if found == nil {
		return nil
	}
	return found
}
