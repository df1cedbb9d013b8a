package checker

import "slices"

// signs is what the state shows of an unknown request: the commands that have
// certainly taken effect, and those that have certainly not, each at least in part.
type signs struct{ done, undone []sent }

func (a *audit) signsOf(s sent) *signs {
	if a.signs[s.request] == nil {
		a.signs[s.request] = &signs{}
	}
	return a.signs[s.request]
}

// done notes that one of the commands has taken effect.
func (a *audit) done(oneOf ...sent) {
	if len(oneOf) == 1 && oneOf[0].outcome == Unknown {
		signs := a.signsOf(oneOf[0])
		signs.done = append(signs.done, oneOf[0])
	}
}

// undone notes that a command has not had its effect on an entry, which breaks
// rule if the command was acknowledged.
func (a *audit) undone(s sent, rule Rule, on id) {
	if s.outcome == Acknowledged {
		a.report(rule, "%s has had no effect on %s", s, on)
		return
	}
	signs := a.signsOf(s)
	signs.undone = append(signs.undone, s)
}

// checkWhole reports the unknown requests that show signs of both kinds.
func (a *audit) checkWhole(requests []request) {
	for i := range requests {
		signs := a.signs[&requests[i]]
		if signs == nil {
			continue
		}
		for _, done := range signs.done {
			// A transaction that deletes goes on when its appends are refused, as they all are or none.
			conflicts := func(undone sent) bool { return !a.mayRefuse || undone.kind != Append || done.kind == Append }
			if at := slices.IndexFunc(signs.undone, conflicts); at >= 0 {
				a.report(Torn, "%s has taken effect, and some of %s in the same request has not", done, signs.undone[at])
				break
			}
		}
	}
}
