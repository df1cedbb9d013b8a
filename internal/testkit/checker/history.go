package checker

import "slices"

// Kind is a kind of command.
type Kind string

// The commands of the workload.
const (
	Append  Kind = "XADD"
	Range   Kind = "XRANGE"
	Delete  Kind = "XDEL"
	Trim    Kind = "XTRIM"
	Deliver Kind = "XREADGROUP"
	Ack     Kind = "XACK"
	Claim   Kind = "XCLAIM"
)

// Outcome is what a client knows of a command that it sent.
type Outcome int

// The outcomes.
const (
	// Unknown has had no reply. It may have taken effect, or not.
	Unknown Outcome = iota
	// Acknowledged has taken effect for good.
	Acknowledged
	// Refused has had an error for a reply, and must never take effect.
	Refused
)

func (o Outcome) String() string { return [...]string{"unknown", "acknowledged", "refused"}[o] }

// Mark is a moment in a history. The zero Mark is before all others.
type Mark int64

// request is one command, or a transaction of several. It takes effect whole or
// not at all.
type request struct {
	client         int
	sent, answered Mark
	commands       []command // never changed, only replaced, since forks share it
}

type command struct {
	kind                    Kind
	stream, group, consumer string
	value                   string // to append
	ids                     []id   // to act on; for Trim and Range, the least to keep or read
	count                   int    // the most entries to read
	// floor is the greatest ID of the stream that a client knew when this was sent.
	floor id

	outcome Outcome
	told    []entry // what the reply says that the stream holds
	problem string  // why the reply is one that no broker should give
}

// begin records a request that is about to be sent, and returns its place. The
// caller holds c.mu.
func (c *Checker) begin(client int, commands []command) int {
	for i := range commands {
		commands[i].floor = c.known[commands[i].stream].last
	}
	c.now++
	c.requests = append(c.requests, request{client: client, sent: c.now, commands: slices.Clone(commands)})
	return len(c.requests) - 1
}

// finish records the outcomes of the request at place, and keeps commands.
func (c *Checker) finish(place int, commands []command) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now++
	c.requests[place].answered, c.requests[place].commands = c.now, commands
	for _, cmd := range commands {
		if cmd.outcome == Acknowledged {
			c.known[cmd.stream].learn(cmd)
		}
	}
}

// Now returns the present moment.
func (c *Checker) Now() Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Count returns how many commands of a kind have had an outcome, of those sent
// after both since and the last successful Verify.
func (c *Checker) Count(since Mark, kind Kind, outcome Outcome) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		for _, cmd := range r.commands {
			if r.sent > since && cmd.kind == kind && cmd.outcome == outcome {
				n++
			}
		}
	}
	return n
}
