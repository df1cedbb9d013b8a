package server

import (
	"slices"
	"strings"
)

// handler runs a command whose number of arguments has been checked. args[0] is
// its name. The arguments are valid only during the call.
type handler func(c *client, args [][]byte) error

type flags uint16

const (
	write flags = 1 << iota
	readOnly
	blocking
	movableKeys     // the keys follow STREAMS
	immediate       // runs at once inside MULTI
	subscribes      // changes subscriptions, and is answered even with replies off
	whileSubscribed // is allowed on a RESP2 connection that has subscriptions
	local           // needs no Tx
	logsIn          // may check a password, which takes too long for a Tx
)

// keyRange is the arguments that are keys. A last of -1 is the last argument.
type keyRange struct{ first, last int }

var (
	noKeys    = keyRange{}
	firstArg  = keyRange{1, 1}
	secondArg = keyRange{2, 2}
	twoArgs   = keyRange{1, 2}
	allArgs   = keyRange{1, -1}
)

// spec is a row of the command table.
type spec struct {
	name    string // "parent|sub" for a subcommand
	arity   int    // the number of arguments, including the name; -n means at least n
	flags   flags
	access  access
	keys    keyRange
	run     handler
	usage   string // in the notation of package syntax
	summary string
}

// command is all that dispatch, COMMAND and HELP know about a command.
type command struct {
	spec
	number      int
	word        string // the last part of the name, in upper case
	group       string
	parent      *command
	subcommands map[string]*command // by word
}

var (
	commands    = map[string]*command{} // by word
	allCommands []*command

	execCommand, cachingCommand *command
)

func init() {
	for _, group := range commandTable() {
		for _, s := range group.specs {
			if cmd := register(s, group.name); s.run == nil {
				register(spec{cmd.name + "|help", 2, local, anyUser, noKeys, cmd.help, "", "Lists the subcommands."}, group.name)
			}
		}
	}
	register(spec{"command|help", 2, local, anyUser, noKeys, commands["COMMAND"].help, "", "Lists the subcommands."}, "server")
	execCommand, cachingCommand = commands["EXEC"], commands["CLIENT"].subcommands["CACHING"]
}

func register(s spec, group string) *command {
	cmd := &command{spec: s, number: len(allCommands), word: strings.ToUpper(s.name), group: group}
	allCommands = append(allCommands, cmd)
	parent, word, isSub := strings.Cut(cmd.word, "|")
	if !isSub {
		commands[cmd.word] = cmd
		return cmd
	}
	cmd.word, cmd.parent = word, commands[parent]
	if cmd.parent.subcommands == nil {
		cmd.parent.subcommands = map[string]*command{}
	}
	cmd.parent.subcommands[word] = cmd
	return cmd
}

func lookup(among map[string]*command, name []byte) *command {
	var word [32]byte
	if len(name) > len(word) {
		return nil
	}
	for i, b := range name {
		word[i] = upper(b)
	}
	return among[string(word[:len(name)])]
}

func (cmd *command) takes(args int) bool {
	return args == cmd.arity || cmd.arity < 0 && args >= -cmd.arity
}

// keysOf returns the arguments that name streams.
func (cmd *command) keysOf(args [][]byte) [][]byte {
	switch {
	case cmd.flags&movableKeys != 0:
		for i := 1; i < len(args); i++ {
			if is(args[i], "GROUP") {
				i += 2 // a group or consumer may be called STREAMS
			} else if is(args[i], "STREAMS") {
				return args[i+1 : i+1+(len(args)-i-1)/2]
			}
		}
		return nil
	case cmd.keys == noKeys:
		return nil
	case cmd.keys.last < 0:
		return args[cmd.keys.first:]
	}
	return args[cmd.keys.first : cmd.keys.last+1]
}

// children returns the subcommands in the order of the table.
func (cmd *command) children() []*command {
	return slices.DeleteFunc(slices.Clone(allCommands), func(other *command) bool { return other.parent != cmd })
}

func (cmd *command) help(c *client, _ [][]byte) error {
	children := cmd.children()
	c.out.Array(1 + 2*len(children)).Status(cmd.word + " <subcommand> [<arg> ...]. The subcommands are:")
	for _, sub := range children {
		c.out.Status(strings.TrimSpace(sub.word + " " + strings.ReplaceAll(sub.usage, "#", ""))).Status("    " + sub.summary)
	}
	return nil
}
