package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
	"github.com/weirmq/weir/broker"
)

// need is what a command asks of its client before it runs.
type need struct {
	who   who
	right broker.Right // to each of its keys
}

type who uint8

const (
	admins who = iota
	keyHolders
	users
	strangers
)

// needs maps a command's name to what it requires. A command that is not listed is for admins only. The commands
// marked with a comment check further rights as they run.
var needs = func() map[string]need {
	all := map[string]need{}
	for n, names := range map[need]string{
		{who: strangers}: "auth hello quit reset",
		{who: users}: "ping echo select time wait multi exec discard unwatch info role config|get config|set cluster function|flush " +
			"client|id client|setname client|getname client|setinfo client|info client|reply client|tracking client|caching " +
			"command command|count command|list command|info command|docs command|getkeys unsubscribe punsubscribe pubsub|numpat " +
			"keys scan dbsize pubsub|channels " + // which leave out what the user may not know of
			"xread xreadgroup publish subscribe psubscribe pubsub|numsub", // a right to each stream or subject
		{keyHolders, broker.Describe}: "exists type ttl pttl expiretime pexpiretime watch memory|usage xlen xpending xinfo|groups xinfo|consumers " +
			"weir.info weir.policy|get weir.retention|get",
		{keyHolders, broker.Read}:    "xrange xrevrange xinfo|stream",
		{keyHolders, broker.Consume}: "xack xnack xclaim xautoclaim xgroup|create xgroup|createconsumer weir.nack weir.extend weir.term",
		{keyHolders, broker.Write}: "weir.cancel " +
			"xadd weir.delay", // the right to their subject, and Manage to trim
		{keyHolders, broker.Manage}: "del unlink rename renamenx expire pexpire expireat pexpireat persist xtrim xdel xdelex xackdel xsetid xcfgset " +
			"xgroup|setid xgroup|destroy xgroup|delconsumer weir.policy|clear weir.retention|set weir.retention|clear " +
			"weir.policy|set weir.redrive", // Write on the streams that entries would go to
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = n
		}
	}
	return all
}()

func (c *client) authorize(cmd *command, args [][]byte) error {
	user := c.conn.User()
	if user.IsAdmin() {
		return nil
	}
	n := needs[cmd.name]
	switch {
	case n.who == strangers:
		return nil
	case n.who == users || strings.HasSuffix(cmd.name, "|help"):
		return user.MayEnter()
	case n.who == admins:
		return user.MayAdminister()
	}
	for _, key := range cmd.keysOf(args) {
		if err := user.May(n.right, c.str(key)); err != nil {
			return err
		}
	}
	return nil
}

// listed leaves out the streams that the user may not know of.
func (c *client) listed(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !c.conn.User().Has(broker.List, name) })
}

// inRedisWords returns the reply for an error that is about access, or "".
func inRedisWords(err error) string {
	switch {
	case errors.Is(err, broker.ErrNoLogin):
		return "NOAUTH Authentication required."
	case errors.Is(err, broker.ErrDenied):
		return "NOPERM " + err.Error()
	case errors.As(err, new(handshake.Error)):
		return err.Error()
	}
	return ""
}
