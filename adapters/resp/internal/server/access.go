package server

import "github.com/weirmq/weir/broker"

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
)

var keyRights = [...]broker.Right{
	mayDescribe: broker.Describe, mayRead: broker.Read, mayConsume: broker.Consume, mayWrite: broker.Write, mayManage: broker.Manage,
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
		if err := user.May(keyRights[cmd.access], c.str(key)); err != nil {
			return err
		}
	}
	return nil
}
