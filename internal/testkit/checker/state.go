package checker

import "github.com/weirmq/weir/internal/testkit/resptest"

// state is what a broker holds, by stream. A missing stream is like an empty one.
type state map[string]stream

type stream struct {
	entries []entry
	length  int
	last    id  // the greatest ID ever given
	added   int // how many entries there have ever been
	groups  map[string]group
}

type entry struct {
	id    id
	value string
}

type group struct {
	cursor  id
	pending map[id]delivery
}

type delivery struct {
	owner string
	count int
}

// readState changes nothing in the broker.
func (c *Checker) readState(addr string) (state, error) {
	var commands [][]string
	for n := range allStreams {
		commands = append(commands, []string{"XINFO", "STREAM", streamName(n), "FULL", "COUNT", "0"})
	}
	replies, err := ask(addr, c.opts, commands)
	if err != nil {
		return nil, err
	}
	found := state{}
	for n, reply := range replies {
		if reply.Kind == '-' && reply.Text == "ERR no such key" {
			continue
		}
		var d decoder
		if found[streamName(n)] = d.stream(reply); d.err != nil {
			return nil, Violations{{BadReply, "reading " + streamName(n) + " gave " + d.err.Error()}}
		}
	}
	return found, nil
}

func (d *decoder) stream(v resptest.Value) stream {
	s := stream{
		entries: d.entries(d.get(v, "entries")), length: d.number(d.get(v, "length")),
		last: d.id(d.get(v, "last-generated-id")), added: d.number(d.get(v, "entries-added")),
		groups: map[string]group{},
	}
	for _, item := range d.list(d.get(v, "groups")) {
		g := group{cursor: d.id(d.get(item, "last-delivered-id")), pending: map[id]delivery{}}
		for _, p := range d.list(d.get(item, "pending")) {
			g.pending[d.id(d.item(p, 0))] = delivery{d.item(p, 1).Text, d.number(d.item(p, 3))}
		}
		d.expect(len(g.pending) == d.number(d.get(item, "pel-count")), "a pending list as long as its count", item)
		s.groups[d.get(item, "name").Text] = g
	}
	return s
}
