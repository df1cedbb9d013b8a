package server

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
)

func clientKill(c *client, args [][]byte) error {
	if len(args) == 3 {
		f, _ := c.killFilter([]byte("ADDR"), args[2])
		if c.kill(f) == 0 {
			return failure("ERR No such client")
		}
		c.out.OK()
		return nil
	}
	filters, skipSelf := map[string]filter{}, true
	for rest := args[2:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 {
			return errSyntax
		}
		if is(rest[0], "SKIPME") && (is(rest[1], "YES") || is(rest[1], "NO")) {
			skipSelf = is(rest[1], "YES")
			continue
		}
		f, err := c.killFilter(rest[0], rest[1])
		if err != nil {
			return err
		}
		filters[string(rest[0])] = f
	}
	filters["SKIPME"] = func(s summary) bool { return s.client != c || !skipSelf }
	c.out.Count(c.kill(slices.Collect(maps.Values(filters))...))
	return nil
}

func (c *client) killFilter(word, value []byte) (filter, error) {
	switch {
	case is(word, "ID"):
		id, err := atLeast(value, 1, "ERR client-id should be greater than 0")
		return func(s summary) bool { return s.client.id == id }, err
	case is(word, "MAXAGE"):
		age, err := atLeast(value, 1, "ERR maxage should be greater than 0")
		return func(s summary) bool { return s.ageSeconds() >= age }, err
	case is(word, "ADDR"):
		return func(s summary) bool { return s.client.conn.RemoteAddr().String() == string(value) }, nil
	case is(word, "LADDR"):
		return func(s summary) bool { return s.client.conn.LocalAddr().String() == string(value) }, nil
	case is(word, "TYPE"):
		return typeFilter(value)
	case !is(word, "USER"):
		return nil, errSyntax
	case string(value) != handshake.DefaultUser && !c.server.b.HasUser(string(value)):
		return nil, failf("ERR No such user '%.128s'", value)
	}
	return func(s summary) bool { return s.client.userName() == string(value) }, nil
}

// kill disconnects the clients that pass every filter, and returns how many. If c is one, it gets its reply first.
func (c *client) kill(filters ...filter) int {
	victims := c.pick(filters...)
	for _, s := range victims {
		victim := s.client
		victim.closing.Store(true)
		if victim != c {
			_ = victim.conn.Close() // it may be closed already
			victim.resume()
		}
		c.server.clients.Delete(victim.id)
	}
	if len(victims) > 0 {
		c.server.b.For(c.conn).Audit("disconnected clients", "clients", len(victims))
	}
	return len(victims)
}
