package server

import (
	"strconv"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
)

func ping(c *client, args [][]byte) error {
	if len(args) > 2 {
		return wrongArity("ping")
	}
	handshake.Ping(&c.out.Writer, args[1:], c.subscriptionCount() > 0 && !c.scripting.running)
	return nil
}

func echo(c *client, args [][]byte) error {
	c.out.Bytes(args[1])
	return nil
}

func quit(c *client, _ [][]byte) error {
	c.closing.Store(true)
	c.out.OK()
	return nil
}

func reset(c *client, _ [][]byte) error {
	c.reset()
	c.conn.Logout()
	c.out.Status("RESET")
	return nil
}

func selectDB(c *client, args [][]byte) error {
	db, err := integer(args[1])
	if db != 0 {
		return failure("ERR DB index is out of range: Weir has only database 0")
	}
	c.out.OK()
	return err
}

func serverTime(c *client, _ [][]byte) error {
	now := time.Now()
	c.out.Array(2).String(strconv.FormatInt(now.Unix(), 10)).String(strconv.Itoa(now.Nanosecond() / 1000))
	return nil
}

// role always answers "master", which Sentinel's clients check for. That is true on any node of a cluster, since
// the leader answers the command. ROLE is not marked local, so that a leader that has lost its quorum does not answer.
func role(c *client, _ [][]byte) error {
	c.out.Array(3).String("master").Int(0).Array(0)
	return nil
}

func functionFlush(c *client, args [][]byte) error {
	if !isFlushMode(args[2:]) {
		return failure("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.out.OK()
	return nil
}

func cluster(*client, [][]byte) error {
	return failure("ERR This instance has cluster support disabled")
}
