package server

import (
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// access says who may run a command. The Tx checks each operation's rights too, but a command is checked beforehand
// for two reasons. MULTI must refuse a command when it is queued, and a command with several keys must be refused
// before it changes the first.
type access uint8

const (
	admin   access = iota
	anybody        // even before a login
	anyUser        // the command checks any further rights as it runs, or leaves out what the user may not see
	// The rest need that right to each of the command's keys. Some options need more, which the Tx checks.
	mayDescribe
	mayRead
	mayConsume
	mayWrite
	mayManage
	// mayUpdate needs both Read and Write.
	mayUpdate
	// These need Describe or Manage for a stream. For any other key, Write is enough.
	mayInspect
	mayChange
)

var keyRights = [...]broker.Right{
	mayDescribe: broker.Describe, mayRead: broker.Read, mayConsume: broker.Consume, mayWrite: broker.Write, mayManage: broker.Manage,
	mayUpdate: broker.Write, mayInspect: broker.Describe, mayChange: broker.Manage,
}

func (c *client) authorize(cmd *command, args [][]byte) error {
	user := c.conn.User()
	switch {
	case user.IsAdmin() || cmd.access == anybody:
		return nil
	case cmd.access == anyUser:
		return user.MayEnter()
	case cmd.access == admin:
		return user.MayAdminister()
	}
	for _, key := range cmd.keysOf(args) {
		name := c.str(key)
		err := user.May(keyRights[cmd.access], name)
		if cmd.access == mayUpdate {
			err = cmp.Or(err, user.May(broker.Read, name))
		} else if err != nil && cmd.access >= mayInspect && user.Has(broker.Write, name) {
			c.inTx(func() {
				if c.typeOf(name) != core.StreamKey {
					err = nil
				}
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
