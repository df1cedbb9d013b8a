package server

import (
	"bytes"
	"slices"

	"github.com/weirmq/weir/adapters/resp/internal/syntax"
)

// maxDescribed is the most commands that one COMMAND INFO or DOCS may name.
const maxDescribed = 1000

// named returns the commands that follow COMMAND INFO or DOCS, with nil for an
// unknown one, or every command if none is named.
func named(args [][]byte) ([]*command, error) {
	if len(args) <= 2 {
		return (*command)(nil).children(), nil
	}
	if len(args)-2 > maxDescribed {
		return nil, failf("ERR at most %d commands can be named at once", maxDescribed)
	}
	var found []*command
	for _, name := range args[2:] {
		parent, sub, isSub := bytes.Cut(name, []byte("|"))
		cmd := lookup(commands, parent)
		if cmd != nil && isSub {
			cmd = lookup(cmd.subcommands, sub)
		}
		found = append(found, cmd)
	}
	return found, nil
}

func commandCount(c *client, _ [][]byte) error {
	c.out.Count(len(commands))
	return nil
}

func commandList(c *client, _ [][]byte) error {
	c.out.Array(len(allCommands))
	for _, cmd := range allCommands {
		c.out.String(cmd.name)
	}
	return nil
}

func commandGetKeys(c *client, args [][]byte) error {
	args = args[2:]
	cmd := commandOf(args)
	switch {
	case cmd == nil:
		return failure("ERR Invalid command specified")
	case cmd.keys == noKeys && cmd.flags&movableKeys == 0:
		return failure("ERR The command has no key arguments")
	case !cmd.takes(len(args)):
		return failure("ERR Invalid number of arguments specified for command")
	}
	keys := cmd.keysOf(args)
	c.out.Array(len(keys))
	for _, key := range keys {
		c.out.Bytes(key)
	}
	return nil
}

func commandInfo(c *client, args [][]byte) error {
	cmds, err := named(args)
	c.out.sendInfos(cmds)
	return err
}

func (r *reply) sendInfos(cmds []*command) {
	r.Array(len(cmds))
	for _, cmd := range cmds {
		if cmd == nil {
			r.Null()
			continue
		}
		r.Array(10).String(cmd.name).Count(cmd.arity)
		r.sendWords(word{"write", cmd.flags&write != 0}, word{"readonly", cmd.flags&readOnly != 0},
			word{"pubsub", cmd.group == "pubsub"}, word{"blocking", cmd.flags&blocking != 0}, word{"movablekeys", cmd.flags&movableKeys != 0 || cmd.keys.counted})
		keys := cmd.keys
		if keys.counted {
			keys = noKeys
		}
		r.Count(keys.first).Count(keys.last).Count(keys.step)
		r.sendWords(word{"@write", cmd.flags&write != 0}, word{"@read", cmd.flags&readOnly != 0},
			word{"@string", cmd.group == "string"}, word{"@hash", cmd.group == "hash"}, word{"@sortedset", cmd.group == "sorted-set"},
			word{"@stream", cmd.group == "stream"}, word{"@pubsub", cmd.group == "pubsub"}, word{"@blocking", cmd.flags&blocking != 0})
		r.Set(0).Set(0) // tips and key specifications, which are for Redis Cluster
		r.sendInfos(cmd.children())
	}
}

// word is a flag, and whether it is set.
type word struct {
	text string
	set  bool
}

func (r *reply) sendWords(words ...word) {
	words = slices.DeleteFunc(words, func(w word) bool { return !w.set })
	r.Set(len(words))
	for _, w := range words {
		r.Status(w.text)
	}
}

func commandDocs(c *client, args [][]byte) error {
	cmds, err := named(args)
	c.out.sendDocs(slices.DeleteFunc(cmds, func(cmd *command) bool { return cmd == nil }))
	return err
}

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

func (r *reply) sendDocs(cmds []*command) {
	r.Map(len(cmds))
	for _, cmd := range cmds {
		args, children := syntax.Parse(cmd.usage), cmd.children()
		r.String(cmd.name).Map(2 + countTrue(len(args) > 0, len(children) > 0)).
			String("summary").String(cmd.summary).String("group").String(cmd.group)
		if len(args) > 0 {
			r.sendArguments(args)
		}
		if len(children) > 0 {
			r.String("subcommands")
			r.sendDocs(children)
		}
	}
}

func (r *reply) sendArguments(args []syntax.Arg) {
	r.String("arguments").Array(len(args))
	for _, arg := range args {
		flagged := arg.Optional || arg.Multiple
		r.Map(3 + countTrue(arg.Token != "", flagged)).String("name").String(arg.Name).String("type").String(arg.Type)
		if arg.Token != "" {
			r.String("token").String(arg.Token)
		}
		if flagged {
			r.String("flags")
			r.sendWords(word{"optional", arg.Optional}, word{"multiple", arg.Multiple})
		}
		if len(arg.Args) > 0 {
			r.sendArguments(arg.Args)
		} else {
			r.String("display_text").String(arg.Name)
		}
	}
}
