package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// summary is a copy of a client's state, for CLIENT LIST, CLIENT KILL and INFO.
type summary struct {
	client *client
	labels
	activeAt                    time.Time
	latest                      *command
	channels, patterns, watched int
	shardChannels               int
	queued, queuedBytes         int // queued is -1 outside MULTI
	tracking, v3, blocked       bool
}

func (c *client) summarize() summary {
	s := summary{
		client: c, labels: c.labels, activeAt: c.clock.since, latest: c.latest, queued: -1, tracking: c.tracking.on, v3: c.out.V3,
		channels: len(c.subscriptions[channels]), patterns: len(c.subscriptions[patterns]), watched: len(c.watched),
		shardChannels: len(c.subscriptions[shardChannels]),
	}
	if c.multi != nil {
		s.queued, s.queuedBytes = len(c.multi.queue), c.multi.bytes
	}
	return s
}

// summaryFor returns c's state as another client, or c itself, sees it.
func (c *client) summaryFor(viewer *client) summary {
	if c == viewer {
		return c.summarize()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.summary
	s.blocked = c.blocked != nil
	return s
}

func (s summary) subscribed() bool { return s.channels+s.patterns+s.shardChannels > 0 }

func (s summary) ageSeconds() int64 { return int64(time.Since(s.client.createdAt).Seconds()) }

// String returns a line of CLIENT LIST.
func (s summary) String() string {
	var flags string
	for _, flag := range []word{{"P", s.subscribed()}, {"x", s.queued >= 0}, {"b", s.blocked}, {"t", s.tracking}} {
		if flag.set {
			flags += flag.text
		}
	}
	c, cmd := s.client, "NULL"
	if s.latest != nil {
		cmd = s.latest.name
	}
	// Clients parse the sizes of Redis's buffers, which have no counterpart here.
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=%d obl=0 oll=0 omem=0 tot-mem=0 events=r cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.conn.RemoteAddr(), c.conn.LocalAddr(), s.name, s.ageSeconds(), int64(time.Since(s.activeAt).Seconds()), cmp.Or(flags, "N"),
		s.channels, s.patterns, s.shardChannels, s.queued, s.watched, s.queuedBytes, cmd, c.userName(), 2+countTrue(s.v3), s.library, s.libVer)
}

func clientInfo(c *client, _ [][]byte) error {
	c.out.Text(c.summarize().String())
	return nil
}

// filter selects clients.
type filter func(summary) bool

// pick returns the clients that pass every filter, in the order of their IDs.
func (c *client) pick(filters ...filter) (picked []summary) {
	for _, other := range c.server.clients.Range {
		s := other.(*client).summaryFor(c)
		if !slices.ContainsFunc(filters, func(passes filter) bool { return !passes(s) }) {
			picked = append(picked, s)
		}
	}
	slices.SortFunc(picked, func(a, b summary) int { return cmp.Compare(a.client.id, b.client.id) })
	return picked
}

func typeFilter(name []byte) (filter, error) {
	switch {
	case is(name, "NORMAL"), is(name, "PUBSUB"):
		subscribed := is(name, "PUBSUB")
		return func(s summary) bool { return s.subscribed() == subscribed }, nil
	case is(name, "MASTER"), is(name, "REPLICA"), is(name, "SLAVE"):
		return func(summary) bool { return false }, nil
	}
	return nil, failf("ERR Unknown client type '%.128s'", name)
}

func clientList(c *client, args [][]byte) error {
	var filters []filter
	switch {
	case len(args) == 4 && is(args[2], "TYPE"):
		f, err := typeFilter(args[3])
		if err != nil {
			return err
		}
		filters = append(filters, f)
	case len(args) > 3 && is(args[2], "ID"):
		ids := map[int64]bool{}
		for _, arg := range args[3:] {
			id, err := integerOr(arg, "ERR Invalid client ID")
			if err != nil {
				return err
			}
			ids[id] = true
		}
		filters = append(filters, func(s summary) bool { return ids[s.client.id] })
	case len(args) > 2:
		return errSyntax
	}
	var text strings.Builder
	for _, other := range c.pick(filters...) {
		text.WriteString(other.String())
	}
	c.out.Text(text.String())
	return nil
}
