package checker

import (
	"fmt"
	"strings"
)

// Rule names a way to break a promise.
type Rule string

// The rules.
const (
	// Lost: an entry that a client was told of is gone, and nobody removed it.
	Lost Rule = "lost entry"
	// Unaccounted: an accepted message is not stored, acknowledged or a dead letter, and no limit has counted it.
	Unaccounted Rule = "unaccounted message"
	// Changed: an entry has had two values.
	Changed Rule = "changed entry"
	// Phantom: there is an entry that was refused, never sent, or absent at the last Verify.
	Phantom Rule = "phantom entry"
	// Duplicate: a value has had two IDs.
	Duplicate Rule = "duplicate entry"
	// Revived: there is an entry that a delete, a trim or a read said was gone.
	Revived Rule = "revived entry"
	// Disorder: IDs do not follow the order of appends, or a reply is not in the order of IDs.
	Disorder Rule = "wrong order"
	// Miscount: a stream's length, last ID or count of appends does not fit its entries.
	Miscount Rule = "wrong total"
	// Torn: only a part of a request has taken effect.
	Torn Rule = "torn request"
	// CursorBehind: a group is gone, has delivered an entry twice, or is going to.
	CursorBehind Rule = "cursor behind"
	// CursorAhead: a group has passed an entry that no request can have been given.
	CursorAhead Rule = "cursor ahead"
	// PendingLost: a delivered entry is not pending, and nobody acknowledged it.
	PendingLost Rule = "lost pending entry"
	// PendingExtra: an entry is pending that was acknowledged or never delivered.
	PendingExtra Rule = "extra pending entry"
	// WrongOwner: a pending entry is not with the consumer that had it last.
	WrongOwner Rule = "wrong owner"
	// WrongDeliveries: a pending entry's count is not that of its deliveries.
	WrongDeliveries Rule = "wrong delivery count"
	// NotLinearizable: no order of a Timeline's commands explains their replies.
	NotLinearizable Rule = "not linearizable"
	// BadReply: a reply is malformed, or is an error that Options.Refusals lacks.
	BadReply Rule = "bad reply"
)

// Violation is a broken promise.
type Violation struct {
	Rule   Rule
	Detail string
}

// Violations is the error of a Verify that found some.
type Violations []Violation

func (v Violations) Error() string {
	const mostShown = 10
	var lines []string
	for _, one := range v[:min(len(v), mostShown)] {
		lines = append(lines, string(one.Rule)+": "+one.Detail)
	}
	if len(v) > mostShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(v)-mostShown))
	}
	return strings.Join(lines, "\n")
}
