package checker

import (
	"maps"
	"slices"
)

// groupAudit checks one group.
type groupAudit struct {
	*streamAudit
	group    string
	title    string
	was, is  group           // at the last Verify, and at this one
	received map[id]delivery // what clients know to have been pending since, as it first was
}

// checkGroups follows checkEntries.
func (s *streamAudit) checkGroups(created bool) {
	for _, name := range groupNames {
		was, existed := s.before.groups[name]
		is, exists := s.now.groups[name]
		g := groupAudit{streamAudit: s, group: name, title: "group " + name + " of " + s.name, was: was, is: is}
		if !exists && (created || existed) {
			s.report(CursorBehind, "%s is gone", g.title)
			continue
		}
		g.checkDeliveries()
		g.checkPassed()
		g.checkPending()
	}
}

// own returns the group's commands of a kind that may have taken effect.
func (g *groupAudit) own(kind Kind) []sent {
	return slices.DeleteFunc(g.unrefused(kind), func(cmd sent) bool { return cmd.group != g.group })
}

// checkDeliveries holds the cursor against what clients were given, and fills in received.
func (g *groupAudit) checkDeliveries() {
	g.received = map[id]delivery{}
	maps.Copy(g.received, g.was.pending)
	least := g.was.cursor
	var drained id // a read found nothing more up to here
	for _, cmd := range g.own(Deliver) {
		for _, e := range cmd.told {
			if _, again := g.received[e.id]; again || !e.id.after(g.was.cursor) {
				g.report(CursorBehind, "%s returned %s, which the group had passed", cmd, e.id)
			}
			g.received[e.id], least = delivery{cmd.consumer, 1}, later(least, e.id)
		}
		drained = later(drained, cmd.reach())
	}
	for _, e := range g.now.entries {
		if !e.id.after(drained) {
			least = later(least, e.id)
		}
	}
	if least.after(g.is.cursor) {
		g.report(CursorBehind, "%s is at %s, and had reached %s", g.title, g.is.cursor, least)
	}
}

// checkPassed explains by unknown reads what the cursor has passed and no client
// has received. Nobody can have acknowledged or claimed such an entry.
func (g *groupAudit) checkPassed() {
	room := map[string]int{} // by consumer
	for _, cmd := range g.own(Deliver) {
		if cmd.outcome == Unknown {
			room[cmd.consumer] += cmd.count
		}
	}
	candidates := slices.Concat([]id{g.is.cursor}, slices.Collect(maps.Keys(g.present)), slices.Collect(maps.Keys(g.is.pending)))
	slices.SortFunc(candidates, id.compare)
	for _, id := range slices.Compact(candidates) {
		if _, ok := g.received[id]; ok {
			continue
		}
		d, pending := g.is.pending[id]
		switch passed := id.after(g.was.cursor) && !id.after(g.is.cursor); {
		case !passed && pending:
			g.report(PendingExtra, "%s has %s pending, which it has not delivered or had settled", g.title, id)
		case !passed:
		case !pending || room[d.owner] == 0:
			g.report(CursorAhead, "%s is at %s, and no read can have been given %s", g.title, g.is.cursor, id)
		default:
			if room[d.owner]--; d.count != 1 {
				g.report(WrongDeliveries, "%s counts %d deliveries of %s, which has had one", g.title, d.count, id)
			}
		}
	}
}
