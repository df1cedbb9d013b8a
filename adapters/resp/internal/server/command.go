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
	stores          // may make values grow
	acks            // acknowledges entries
	compiles        // its first argument is a script's text
	waits           // may wait for other nodes, which it cannot do in a Tx
)

// keyRange is the arguments that are keys: every step-th from first to last. A negative last counts from the end.
// If counted is set, the argument before first gives the number of keys instead.
type keyRange struct {
	first, last, step int
	counted           bool
}

var (
	noKeys            = keyRange{}
	firstArg          = keyRange{first: 1, last: 1, step: 1}
	secondArg         = keyRange{first: 2, last: 2, step: 1}
	twoArgs           = keyRange{first: 1, last: 2, step: 1}
	allArgs           = keyRange{first: 1, last: -1, step: 1}
	allButLastArg     = keyRange{first: 1, last: -2, step: 1}
	pairedKeys        = keyRange{first: 1, last: -1, step: 2}
	countedFromFirst  = keyRange{first: 2, step: 1, counted: true}
	countedFromSecond = keyRange{first: 3, step: 1, counted: true}
	countedPairs      = keyRange{first: 2, step: 2, counted: true}
)

// of returns the keys among a command's arguments. It returns none if their count is invalid.
func (r keyRange) of(args [][]byte) (keys [][]byte) {
	last := r.last
	if r.counted {
		n, err := integer(args[r.first-1])
		if err != nil || n < 1 || n > int64((len(args)-r.first)/r.step) {
			return nil
		}
		last = r.first + int(n-1)*r.step
	} else if last < 0 {
		last += len(args)
	}
	if r.step == 1 {
		return args[r.first : last+1]
	}
	for i := r.first; i <= last; i += r.step {
		keys = append(keys, args[i])
	}
	return keys
}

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

	execCommand, cachingCommand, xaddCommand, delayCommand *command
)

func init() {
	for _, group := range append(commandTable(), valueCommands()...) {
		for _, s := range group.specs {
			if cmd := register(s, group.name); s.run == nil {
				register(spec{cmd.name + "|help", 2, local, anyUser, noKeys, cmd.help, "", "Lists the subcommands."}, group.name)
			}
		}
	}
	register(spec{"command|help", 2, local, anyUser, noKeys, commands["COMMAND"].help, "", "Lists the subcommands."}, "server")
	execCommand, cachingCommand = commands["EXEC"], commands["CLIENT"].subcommands["CACHING"]
	xaddCommand, delayCommand = commands["XADD"], commands["WEIR.DELAY"]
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

// commandOf returns the command or subcommand that args would run, or nil.
func commandOf(args [][]byte) *command {
	cmd := lookup(commands, args[0])
	if cmd != nil && cmd.subcommands != nil && len(args) > 1 {
		return lookup(cmd.subcommands, args[1])
	}
	return cmd
}

func (cmd *command) takes(args int) bool {
	return args == cmd.arity || cmd.arity < 0 && args >= -cmd.arity
}

// onValues reports whether the command is for strings, hashes or sorted sets.
func (cmd *command) onValues() bool {
	return cmd.group == "string" || cmd.group == "hash" || cmd.group == "sorted-set"
}

// keysOf returns the arguments that name streams or values.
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
	}
	return cmd.keys.of(args)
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
