package checker

import (
	"maps"
	"slices"
)

// checkPending follows each received entry through its claims and acknowledgements.
func (g *groupAudit) checkPending() {
	acks, claims := byID(g.own(Ack)), byID(g.own(Claim))
	for _, id := range slices.SortedFunc(maps.Keys(g.received), id.compare) {
		if _, pending := g.is.pending[id]; pending {
			for _, ack := range acks[id] {
				g.undone(ack, PendingExtra, id)
			}
			g.checkClaims(id, claims[id])
			continue
		}
		settling := acks[id]
		for _, claim := range claims[id] {
			// A claim of a deleted entry takes it off the list.
			if !g.present[id] && !claim.returned(id) {
				settling = append(settling, claim)
			}
		}
		if g.done(settling...); len(settling) == 0 {
			g.report(PendingLost, "%s no longer has %s pending", g.title, id)
		}
	}
}

func byID(commands []sent) map[id][]sent {
	found := map[id][]sent{}
	for _, cmd := range commands {
		for _, id := range cmd.ids {
			found[id] = append(found[id], cmd)
		}
	}
	return found
}

// checkClaims checks the owner and count of an entry that is still pending.
func (g *groupAudit) checkClaims(id id, claims []sent) {
	var granted, unknown []sent
	for _, claim := range claims {
		switch {
		case claim.outcome == Unknown:
			unknown = append(unknown, claim)
		case claim.returned(id):
			granted = append(granted, claim)
		default:
			g.report(PendingExtra, "%s is pending, though %s did not return it", id, claim)
		}
	}
	first, is := g.received[id], g.is.pending[id]
	least := first.count + len(granted)
	if is.count < least || is.count > least+len(unknown) {
		g.report(WrongDeliveries, "%s counts %d deliveries of %s, which has had from %d to %d", g.title, is.count, id, least, least+len(unknown))
	}

	owners := lastClaimants(granted)
	if len(granted) == 0 && is.count <= least {
		owners = append(owners, first.owner)
	}
	for _, claim := range unknown {
		if is.count > least {
			owners = append(owners, claim.consumer)
		}
	}
	if !slices.Contains(owners, is.owner) {
		g.report(WrongOwner, "%s has %s pending with %s, and not with one of %v", g.title, id, is.owner, owners)
	}
}

// lastClaimants returns the consumers whose claim may have been the last: it was
// not answered before another was sent. The claims are in the order of sending.
func lastClaimants(claims []sent) (consumers []string) {
	for _, claim := range claims {
		if claim.request.answered > claims[len(claims)-1].request.sent {
			consumers = append(consumers, claim.consumer)
		}
	}
	return consumers
}
