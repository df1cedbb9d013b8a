package shard

import "github.com/weirmq/weir/core"

// Relayed is an entry that the current step has appended.
type Relayed struct {
	Stream string
	Entry  core.Entry
	// Previous is the ordinal that was the last on the entry's subject, or 0 if there was none or the stream has no
	// index by subject.
	Previous uint64
	// Hops is how many calls of the relay, one after another, have led to the entry.
	Hops int
}

// relay is guarded by Shard.mu.
type relay struct {
	note  string
	fn    func(*Tx, Relayed)
	queue []Relayed
	hops  int // for what is appended now
}

// Relay calls fn for each entry that is appended to a stream with a note under that key, at the end of the step that
// appended it. fn's Tx acts for the broker, and its changes are part of that step. It must not call Step. If it appends,
// it must end any loop by Relayed.Hops. A shard has one relay, which an adapter sets in its Open.
func (tx *Tx) Relay(note string, fn func(*Tx, Relayed)) {
	tx.s.offers.relay = relay{note: note, fn: fn}
}

// addEntry is called for an entry that has just been appended.
func (r *relay) addEntry(e *core.Engine, stream string, entry core.Entry) {
	if r.fn != nil && e.AppendedHasNote(r.note) {
		r.queue = append(r.queue, Relayed{stream, entry, e.AppendedPrevious(entry), r.hops})
	}
}

// sendAll gives what the step has published to live subscribers, and what it has appended to the relay.
func (tx *Tx) sendAll() {
	r := &tx.s.offers.relay
	if tx.s.offers.send(tx); len(r.queue) == 0 {
		return
	}
	tx.Isolate() // nobody else may append meanwhile
	for i := 0; i < len(r.queue); i++ {
		r.hops = r.queue[i].Hops + 1
		tx.As(nil, func() { r.fn(tx, r.queue[i]) })
		tx.s.offers.send(tx)
	}
	r.queue, r.hops = nil, 0
}
