package shard

import "github.com/weirmq/weir/core"

// givenUp has the entries that the current step has given up, until the step ends. It is guarded by Shard.mu.
type givenUp struct {
	listeners []func(*Tx, core.GivenUp)
	entries   []core.GivenUp
}

// OnGivenUp has fn called for each entry that any group gives up, as core.Options.GivenUp is. The call comes at the
// end of that step, so fn's changes survive a crash together with the step's. Its Tx acts for the broker, and it
// must not call Step. Call OnGivenUp from the adapter's Open.
func (tx *Tx) OnGivenUp(fn func(*Tx, core.GivenUp)) {
	tx.s.givenUp.listeners = append(tx.s.givenUp.listeners, fn)
}

func (g *givenUp) add(entry core.GivenUp) {
	if g.listeners != nil {
		g.entries = append(g.entries, entry)
	}
}

// announce tells the listeners of the step's entries.
func (g *givenUp) announce(tx *Tx) {
	if g.entries == nil {
		return
	}
	tx.Isolate()
	tx.As(nil, func() {
		for i := 0; i < len(g.entries); i++ { // a listener may give up more
			for _, listener := range g.listeners {
				listener(tx, g.entries[i])
			}
		}
	})
	g.entries = nil
}
