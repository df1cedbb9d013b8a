package diagnosis

import (
	"fmt"
	"math"
	"slices"

	"github.com/weirmq/weir/core"
)

const (
	// stuckTime is the least time without progress that counts as being stuck.
	stuckTime = minute
	// A group is stuck sooner, after swampTime, if its lag has risen over riseTime and by at least leastRise entries.
	swampTime, riseTime = 15 * second, 10 * second
	leastRise           = 10
	// freshLoss is how long a loss of entries stays critical. It is a warning for an hour, and then only worth knowing.
	freshLoss = 10 * minute
)

// Group is the facts about a group at one time.
type Group struct {
	Now    int64
	Stream string
	core.GroupInfo
	Progress core.GroupProgress
	Policy   core.Policy
	Members  []Member
	// Awaited says that a read is waiting. Its consumer may have been removed meanwhile.
	Awaited bool
	// Bridge is the name of the bridge that reads it, if one does.
	Bridge string

	// History.recall sets these.
	past
	started int64
	samples []Sample // nil without a backlog that has changed lately
}

func (g *Group) backlog() int64 { return g.Lag + int64(g.Pending) }

// out counts the pending entries that members hold.
func (g *Group) out() int { return g.Pending - g.Due - g.Waiting - g.GivenUp }

func (g *Group) finding(count int64, next, command string) Finding {
	return Finding{Stream: g.Stream, Group: g.Name, Count: count, Next: next, Command: command}
}

// Group applies the rules for a group. With always, a group that has no other finding gets one that is OK.
func (r *Report) Group(g *Group, h *History, always bool) {
	h.recall(g)
	before := len(r.Findings) + r.Omitted
	switch {
	case g.Progress.Paused:
		r.add(paused, Info, g.finding(g.backlog(), "Resume it when its workers are ready.", command("group resume", g.Stream, g.Name)),
			"The group is paused, and delivers nothing. %s.", g.waiting())
	case !g.attended():
		r.unattended(g)
	default:
		r.pace(g)
	}
	r.losses(g)
	if g.Waiting > 0 {
		r.add(retrying, Info, g.finding(int64(g.Waiting), "If this goes on, look in the workers' logs for the reason.", ""),
			"A backoff or delay keeps %s waiting for another delivery.", entries(int64(g.Waiting)))
	}
	switch {
	case !always || len(r.Findings)+r.Omitted > before:
	case g.backlog() > 0:
		r.add(working, OK, g.finding(g.backlog(), "Nothing to do.", ""), "The group has %s to deliver, and %s to be acknowledged.", entries(g.Lag), entries(int64(g.Pending)))
	default:
		r.add(caughtUp, OK, g.finding(0, "Nothing to do.", ""), "No entry is waiting to be delivered or acknowledged.")
	}
}

// pace applies the rules for a group that has active members.
func (r *Report) pace(g *Group) {
	patience, idle := g.rhythm.patience(max(stuckTime, g.Policy.AckWait+5*second)), g.Now-g.progressAt
	stuck, holderGone := idle > patience, r.absentHolders(g)
	deliverable := g.Lag - g.Held + int64(g.Due)
	grown := min(g.Lag-g.growth.from, deliverable)
	if swamped := g.swamped(grown); swamped || stuck && deliverable > 0 && g.Now-g.grewAt > stuckTime {
		f := g.finding(deliverable, "Check whether the workers hang, or fail on every entry.", command("pending", g.Stream, g.Name))
		if g.Policy.OrderBy != "" && g.Pending > 0 {
			f.Next += " With order_by, the entries may be behind pending ones with the same key."
		}
		if f.At = g.progressAt; swamped {
			f.At = g.growth.since
			r.add(stalled, Warning, f, "No member has settled an entry for %s, while the lag has grown by %s.", duration(g.Now-f.At), entries(grown))
		} else {
			r.add(stalled, Warning, f, "The group has %s to deliver, but no member has taken or settled one for %s.", entries(deliverable), duration(idle))
		}
	} else if g.samples != nil && !stuck {
		r.trend(g)
	}
	if oldest := g.Progress.Oldest; oldest != (core.ID{}) && g.Now-g.oldestAt > patience && !holderGone {
		f := g.finding(1, "Check the worker that holds it. If it can never succeed, give it up.", command("group give-up", g.Stream, g.Name, oldest.String()))
		f.At = g.oldestAt
		if g.Policy.AckWait == 0 {
			f.Next += " The group has no ack_wait, so no time-out takes it from its member."
		}
		r.add(oldPending, Warning, f, "Entry %s has been the oldest pending entry for %s.", oldest, duration(g.Now-g.oldestAt))
	}
	if limit := g.Policy.MaxPending; g.Lag > 0 && limit > 0 && int64(g.Pending-g.Removed) >= limit {
		r.add(atMaxPending, severe(stuck, Warning, Info), g.finding(int64(g.Pending), "If the workers could take more, raise max_pending.", ""),
			"No new entry goes out while the group has %s pending.", entries(limit))
	}
	if g.Held > 0 {
		r.add(heldByKey, severe(stuck, Warning, Info), g.finding(g.Held, "If this goes on, look for a pending entry that keeps failing.", ""),
			"order_by holds back %s until earlier ones with the same key are settled.", entries(g.Held))
	}
}

// swamped reports whether the lag has grown by too much while nothing was settled, whatever ack_wait allows. Neither
// one burst counts, nor what members that work in batches will take next, nor the pause between a poller's reads.
func (g *Group) swamped(grown int64) bool {
	return g.Now-g.growth.since > g.rhythm.patience(swampTime) && g.growth.lastRiseAt-g.growth.firstRiseAt >= riseTime &&
		grown >= leastRise && grown > 2*int64(g.out()) && (g.Pending > 0 || slices.ContainsFunc(g.Members, isAttached))
}

// trend says whether a group with a backlog is falling behind or catching up.
func (r *Report) trend(g *Group) {
	growth := func(period int64) float64 {
		if g.Now-g.grewAt < period { // a new member changes the pace
			return 0
		}
		return growthRate(g.samples, period)
	}
	drain, grown := drainRate(g.samples), max(growth(15*second), growth(90*second))
	if drain <= 0 {
		grown = max(grown, growth(longestTrend))
	}
	recent := since(g.samples, g.Now-5*second)
	lags := g.Lag > (recent[len(recent)-1].Settled-recent[0].Settled)/5 // by more than a second's work
	if grown > 0 && lags {
		r.add(fallingBehind, Warning, g.finding(g.backlog(), "Add workers, or make them faster.", ""),
			"Entries arrive faster than the members settle them. The backlog is %s, and grows by %s.", entries(g.backlog()), rate(grown))
	} else if drain > 0 && (lags || float64(g.backlog()) > 10*drain) { // members may have taken the whole backlog
		f := g.finding(g.backlog(), "Wait, or add workers to finish sooner.", "")
		f.ETA = int64(min(float64(g.backlog())/drain*second, math.MaxInt64/4))
		r.add(catchingUp, Info, f, "The backlog is %s, and shrinks by %s. The group will have caught up in about %s.", entries(g.backlog()), rate(drain), duration(f.ETA))
	}
}

func rate(perSecond float64) string {
	if perSecond < 2 {
		return fmt.Sprintf("%.0f a minute", math.Ceil(perSecond*60))
	}
	return fmt.Sprintf("%.0f a second", perSecond)
}

// losses reports the entries that a group will never process.
func (r *Report) losses(g *Group) {
	if g.GivenUp > 0 && g.Now-g.givenUpAt > 3*second {
		f := g.finding(int64(g.GivenUp), "Check the dead-letter stream's retention, and the disk.", "")
		f.At = g.givenUpAt
		r.add(deadLettersRefused, Critical, f, "The dead-letter stream has yet to take %s that this group gave up.", entries(int64(g.GivenUp)))
	}
	if g.Abandoned > 0 {
		r.add(abandoned, Warning, g.finding(g.Abandoned, "Acknowledge them once they are dealt with, and give the group a dead_letter.", ""),
			"The stream keeps %s that this group gave up without a dead-letter stream.", entries(g.Abandoned))
	}
	if g.TrimmedUnread == 0 {
		return
	}
	const cause = "Retention, a trim or a delete removed %s that this group had not read. %s"
	f := g.finding(g.TrimmedUnread, "To keep unread entries, raise the stream's limits or set keep_unacked.", "")
	f.At = g.lostAt
	when, ago := "That was before this broker began to serve.", g.Now-g.lostAt
	if g.lostAt != 0 && g.lostLately < g.TrimmedUnread {
		when = fmt.Sprintf("The latest run of losses took %s, the last %s ago.", entries(g.lostLately), duration(ago))
	} else if g.lostAt != 0 {
		when = fmt.Sprintf("The last went %s ago.", duration(ago))
	}
	if ago > hour {
		r.add(lostEarlier, Info, f, cause, entries(g.TrimmedUnread), when)
	} else {
		r.add(lostUnread, severe(ago < freshLoss, Critical, Warning), f, cause, entries(g.TrimmedUnread), when)
	}
}
