package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core"
)

const (
	// mostNamed is how many members a Finding names.
	mostNamed = 10
	// reconnectTime is how long workers get to come back after the broker has started or failed over.
	reconnectTime = 30 * second
)

// Member is a consumer of a group.
type Member struct {
	core.ConsumerInfo
	Reader
}

func isAttached(m Member) bool { return m.Attached }

// active reports whether a member is at work or will be back, given when it last did something.
func (g *Group) active(m Member, lastAt int64) bool {
	var patience int64
	switch {
	case m.Presence == Disconnected: // a JetStream pull stays attached for a while after its client has gone
		patience = min(3*int64(m.rhythm), 2*second)
	case m.Presence == Polling:
		patience = m.rhythm.patience(10 * second)
	case m.Attached, m.Presence == Connected && m.Pending > 0:
		return true
	case m.SeenAt < g.started && g.Progress.UsedAt <= g.started:
		return false
	case m.Pending > 0:
		patience = m.rhythm.patience(max(silence, g.Policy.AckWait))
	default:
		patience = m.rhythm.patience(silence)
	}
	return g.Now-lastAt < patience
}

// attended reports whether any member is active. An acknowledgement names no consumer, so it speaks for them all.
func (g *Group) attended() bool {
	unlisted := g.Awaited && !slices.ContainsFunc(g.Members, isAttached)
	return unlisted || slices.ContainsFunc(g.Members, func(m Member) bool { return g.active(m, max(m.SeenAt, g.Progress.UsedAt)) })
}

// unattended explains why a group has no active member.
func (r *Report) unattended(g *Group) {
	lastAt := g.Progress.UsedAt
	usedSinceStart := lastAt > g.started
	for _, m := range g.Members {
		lastAt = max(lastAt, m.SeenAt)
	}
	f := g.finding(g.backlog(), "Start a worker, or delete the group if it is not needed.", command("groups", g.Stream, g.Name))
	if g.Bridge != "" {
		f.Next = fmt.Sprintf("Bridge %.80q reads this group. Check its connection.", g.Bridge)
	}
	switch {
	case g.backlog() == 0 && (!usedSinceStart || g.Now-lastAt > hour || g.Bridge != ""):
	case g.inherited && !usedSinceStart && g.Now-g.started < reconnectTime:
		f.At, f.Next = g.started, fmt.Sprintf("Give them %s.", duration(reconnectTime))
		r.add(awaitingMembers, Info, f, "This broker began to serve %s ago, and no member has come back yet. %s.", duration(g.Now-g.started), g.waiting())
	case len(g.Members) == 0 && !usedSinceStart:
		r.add(noMembers, Critical, f, "Nobody reads this group. %s.", g.waiting())
	default:
		f.At = lastAt
		who := g.describeAbsent(&f, g.Members, lastAt)
		r.add(noActiveMembers, severe(g.backlog() > 0, Critical, Warning), f, "%s. %s.", who, g.waiting())
	}
}

func (g *Group) waiting() string {
	if g.backlog() == 0 {
		return "No entry is waiting yet"
	}
	return "The group has " + entries(g.backlog()) + " to work through"
}

// absentHolders reports the members that have gone with entries, while others work on.
func (r *Report) absentHolders(g *Group) (found bool) {
	var gone []Member
	var held int64
	for _, m := range g.Members {
		reconnecting := m.SeenAt < g.started && g.Now-g.started < reconnectTime
		if m.Pending > 0 && g.out() > 0 && !reconnecting && !g.active(m, m.SeenAt) {
			gone, held = append(gone, m), held+int64(m.Pending)
		}
	}
	if len(gone) > 0 {
		f := g.finding(held, "They go to the other members after ack_wait.", "")
		who := g.describeAbsent(&f, gone, 0)
		r.add(memberGone, severe(g.Policy.AckWait == 0, Warning, Info), f, "%s.", who)
	}
	return len(gone) > 0
}

// describeAbsent names absent members in a finding, first those that hold the most entries, and returns a sentence
// about the first. lastAt is when the group was last used, or 0.
func (g *Group) describeAbsent(f *Finding, absent []Member, lastAt int64) string {
	if len(absent) == 0 {
		return fmt.Sprintf("The members have left, and the group was last used %s ago", duration(g.Now-lastAt))
	}
	slices.SortFunc(absent, func(a, b Member) int {
		return cmp.Or(cmp.Compare(b.Pending, a.Pending), cmp.Compare(b.SeenAt, a.SeenAt), cmp.Compare(a.Name, b.Name))
	})
	for _, m := range absent[:min(len(absent), mostNamed)] {
		f.Members = append(f.Members, m.Name)
	}
	m := absent[0]
	if len(absent) > 1 || lastAt == 0 {
		lastAt = m.SeenAt
	}
	format := "Member %.80q has not read for %s"
	switch m.Presence {
	case Disconnected:
		format = "Member %.80q has disconnected, and was last seen %s ago"
	case Connected:
		format = "Member %.80q is connected, but has not read for %s"
	case Unknown, Polling:
	}
	text := fmt.Sprintf(format, m.Name, duration(g.Now-lastAt))
	if m.Pending > 0 && g.out() > 0 {
		text += ". It holds " + entries(int64(m.Pending))
		if g.Policy.AckWait == 0 {
			f.Next = "Restart that worker. Or remove the member, so that its entries go to the group's other workers."
			f.Command = command("group remove-consumer", g.Stream, g.Name, m.Name)
		}
	}
	if len(absent) > 1 {
		text += ". Also absent: " + counted(int64(len(absent)-1), "other member")
	}
	return text
}
