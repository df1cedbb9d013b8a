package checker

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	consumers = 4
	// leastTrimmed is the length below which a stream is not trimmed.
	leastTrimmed = 8
)

// usualMix acknowledges a little faster than it delivers, and trims as fast as it
// appends, so the state stays small however long the workload runs.
var usualMix = slices.Concat(
	slices.Repeat([]Kind{Append}, 7), slices.Repeat([]Kind{Deliver, Ack}, 4),
	slices.Repeat([]Kind{Range, Claim}, 2), []Kind{Delete, Trim},
)

// choose returns the commands of the client's next request. The caller holds c.mu.
func (c *client) choose(mix []Kind) []command {
	first := c.command(mix[c.random.IntN(len(mix))])
	commands := []command{first}
	// A transaction appends to several streams, or acknowledges or deletes and then appends.
	if slices.Contains([]Kind{Append, Ack, Delete}, first.kind) && slices.Contains(mix, Append) && c.random.IntN(4) == 0 {
		for range 1 + c.random.IntN(3) {
			commands = append(commands, c.command(Append))
		}
	}
	return commands
}

// command returns one of the given kind, or a Range if there is nothing for that
// kind to act on.
func (c *client) command(kind Kind) command {
	cmd := command{kind: kind, stream: streamName(c.random.IntN(busyStreams))}
	if kind == Deliver || kind == Ack || kind == Claim {
		cmd.group = groupNames[c.random.IntN(len(groupNames))]
		cmd.consumer = "c" + strconv.Itoa(c.random.IntN(consumers))
	} else if c.random.IntN(3) == 0 {
		cmd.stream = streamName(c.random.IntN(allStreams))
	}
	known := c.known[cmd.stream]
	switch kind {
	case Append:
		cmd.value = c.newValue()
		return cmd
	case Deliver:
		cmd.count = 1 + c.random.IntN(4)
		return cmd
	case Ack:
		cmd.ids = c.some(known.pending[cmd.group], 4)
	case Claim:
		cmd.ids = c.some(known.pending[cmd.group], 3)
	case Delete:
		cmd.ids = c.some(known.entries, 3)
	case Trim:
		if n := len(known.entries); n >= leastTrimmed {
			cmd.ids = c.some(known.entries[:n*3/4], 1)
		}
	}
	if len(cmd.ids) > 0 {
		return cmd
	}
	// Half of the reads are at the end, where what is not yet durable would show.
	from := known.last
	if ids := c.some(known.entries, 1); len(ids) > 0 && c.random.IntN(2) == 0 {
		from = ids[0]
	}
	return command{kind: Range, stream: cmd.stream, ids: []id{from}, count: 1 + c.random.IntN(10)}
}

// some returns from one to most neighbours in ids, unless that is empty.
func (c *client) some(ids []id, most int) []id {
	if len(ids) == 0 {
		return nil
	}
	n := min(len(ids), 1+c.random.IntN(most))
	return slices.Clone(ids[c.random.IntN(len(ids)-n+1):][:n])
}

// newValue returns a value that no entry has had, and of which no part could pass
// for a part of another. Some span several of a disk's sectors.
func (c *client) newValue() string {
	c.values++
	repeats := 1 + c.random.IntN(12)
	if c.random.IntN(16) == 0 {
		repeats *= 20
	}
	return strings.Repeat(fmt.Sprintf("v%d.%d ", c.number, c.values), repeats)
}
