package sentinel

import "math"

type command struct {
	// least and most count the arguments after its name.
	least, most int
	flags       uint8
	// run writes nothing if it returns an error.
	run func(c *client, args []string) error
}

// By default, a client must have logged in to run a command, and in RESP2 must have no subscriptions. These flags
// lift the first and the second condition.
const (
	beforeLogin = 1 << iota
	whileSubscribed
)

const many = math.MaxInt

// hasSubcommands lists the commands whose first argument is part of their name.
var hasSubcommands = map[string]bool{"sentinel": true, "client": true}

var commands = map[string]command{
	"sentinel|get-master-addr-by-name": {1, 1, 0, (*client).masterAddress},
	"sentinel|masters":                 {0, 0, 0, (*client).masters},
	"sentinel|master":                  {1, 1, 0, (*client).master},
	"sentinel|sentinels":               {1, 1, 0, (*client).sentinels},
	"sentinel|replicas":                {1, 1, 0, (*client).replicas},
	"sentinel|slaves":                  {1, 1, 0, (*client).replicas},
	"sentinel|failover":                {1, 1, 0, (*client).failover},
	"role":                             {0, 0, 0, (*client).role},
	"info":                             {0, many, 0, (*client).info},

	"subscribe":    {1, many, whileSubscribed, func(c *client, args []string) error { return c.subscribe("subscribe", c.channels, args) }},
	"psubscribe":   {1, many, whileSubscribed, func(c *client, args []string) error { return c.subscribe("psubscribe", c.patterns, args) }},
	"unsubscribe":  {0, many, whileSubscribed, func(c *client, args []string) error { return c.unsubscribe("unsubscribe", c.channels, args) }},
	"punsubscribe": {0, many, whileSubscribed, func(c *client, args []string) error { return c.unsubscribe("punsubscribe", c.patterns, args) }},

	"auth":            {1, 2, beforeLogin, (*client).auth},
	"hello":           {0, many, beforeLogin, (*client).hello},
	"quit":            {0, many, beforeLogin | whileSubscribed, (*client).quit},
	"ping":            {0, 1, whileSubscribed, (*client).ping},
	"client|setname":  {1, 1, 0, (*client).setName},
	"client|getname":  {0, 0, 0, (*client).getName},
	"client|setinfo":  {2, 2, 0, (*client).accept},
	"client|tracking": {1, many, 0, (*client).accept},
}
