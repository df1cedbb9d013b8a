package sentinel

import (
	"fmt"
	"net"
	"strconv"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

const errNoSuchMaster = protocol.Error("ERR No such master with that name")

func (c *client) masterAddress(args []string) error {
	if m := c.layout().master; m != nil && args[0] == c.name {
		c.out.Strings([]string{m.host, m.port})
	} else {
		c.out.NullArray()
	}
	return nil
}

func (c *client) masters([]string) error {
	if l := c.layout(); l.master == nil {
		c.out.Array(0)
	} else {
		c.out.Array(1)
		c.describeMaster(l)
	}
	return nil
}

func (c *client) master(args []string) error {
	l := c.layout()
	if args[0] != c.name {
		return errNoSuchMaster
	} else if l.master == nil {
		return protocol.Error("CLUSTERDOWN this node knows of no leader")
	}
	c.describeMaster(l)
	return nil
}

func (c *client) describeMaster(l layout) {
	c.describe(c.name, *l.master, "master", "role-reported", "master", "config-epoch", strconv.FormatUint(l.term, 10),
		"num-slaves", "0", "num-other-sentinels", strconv.Itoa(len(l.sentinels)), "quorum", strconv.Itoa(l.quorum))
}

// describe writes the fields of an instance. more is further keys, each followed by its value.
func (c *client) describe(name string, i instance, flags string, more ...string) {
	if i.down {
		flags += ",s_down,disconnected"
	}
	pairs := append([]string{"name", name, "ip", i.host, "port", i.port, "runid", i.runID(), "flags", flags}, more...)
	c.out.Map(len(pairs) / 2)
	for _, text := range pairs {
		c.out.String(text)
	}
}

func (c *client) sentinels(args []string) error {
	if args[0] != c.name {
		return errNoSuchMaster
	}
	others := c.layout().sentinels
	c.out.Array(len(others))
	for _, other := range others {
		c.describe(other.node, other, "sentinel")
	}
	return nil
}

// replicas answers with an empty list. A follower only passes requests on, so reading from the leader is faster.
func (c *client) replicas(args []string) error {
	if args[0] != c.name {
		return errNoSuchMaster
	}
	c.out.Array(0)
	return nil
}

func (c *client) failover([]string) error {
	return protocol.Error("ERR SENTINEL FAILOVER is not supported: run `weir cluster transfer`")
}

func (c *client) role([]string) error {
	c.out.Array(2).String("sentinel").Strings([]string{c.name})
	return nil
}

// info ignores which sections are asked for, because its whole reply is short.
func (c *client) info([]string) error {
	text := "# Server\r\nredis_version:" + protocol.RedisVersion + "\r\nserver_name:weir\r\nredis_mode:sentinel\r\n\r\n# Sentinel\r\n"
	if l := c.layout(); l.master == nil {
		text += "sentinel_masters:0\r\n"
	} else {
		text += fmt.Sprintf("sentinel_masters:1\r\nmaster0:name=%s,status=ok,address=%s,slaves=0,sentinels=%d\r\n",
			c.name, net.JoinHostPort(l.master.host, l.master.port), len(l.sentinels)+1)
	}
	c.out.Text(text)
	return nil
}
