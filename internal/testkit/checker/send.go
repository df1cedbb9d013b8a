package checker

import (
	"slices"
	"strconv"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// field is the name of every entry's one field.
const field = "value"

// send makes one request of commands and, unless it fails, fills in their outcomes.
func (c *Checker) send(conn *conn, commands []command) error {
	var lines [][]string
	for _, cmd := range commands {
		lines = append(lines, cmd.words())
	}
	if len(commands) > 1 {
		lines = slices.Concat([][]string{{"MULTI"}}, lines, [][]string{{"EXEC"}})
	}
	replies, err := conn.exchange(lines)
	if err != nil {
		return err
	}
	last := replies[len(replies)-1]
	for i := range commands {
		reply := last
		if len(commands) > 1 && len(last.Items) == len(commands) {
			reply = last.Items[i]
		}
		commands[i].take(reply, c.opts)
	}
	return nil
}

func (cmd *command) words() []string {
	var ids []string
	for _, id := range cmd.ids {
		ids = append(ids, id.String())
	}
	name, count := string(cmd.kind), strconv.Itoa(cmd.count)
	switch cmd.kind {
	case Append:
		return []string{name, cmd.stream, "*", field, cmd.value}
	case Range:
		return []string{name, cmd.stream, ids[0], "+", "COUNT", count}
	case Trim:
		return []string{name, cmd.stream, "MINID", ids[0]}
	case Deliver:
		return []string{name, "GROUP", cmd.group, cmd.consumer, "COUNT", count, "STREAMS", cmd.stream, ">"}
	case Ack:
		return append([]string{name, cmd.stream, cmd.group}, ids...)
	case Claim:
		return append([]string{name, cmd.stream, cmd.group, cmd.consumer, "0"}, ids...)
	default:
		return append([]string{name, cmd.stream}, ids...)
	}
}

// take fills in what the command's reply says.
func (cmd *command) take(reply resptest.Value, opts Options) {
	if reply.Kind == '-' {
		cmd.outcome = Refused
		if !opts.refuses(reply.Text) {
			cmd.problem = reply.String()
		}
		return
	}
	var d decoder
	var told []entry
	switch cmd.kind {
	case Append:
		told = []entry{{d.id(reply), cmd.value}}
	case Range, Claim:
		told = d.entries(reply)
	case Deliver:
		if !reply.Null {
			told = d.entries(d.item(d.item(reply, 0), 1))
		}
	default:
		d.number(reply)
	}
	if d.err != nil {
		cmd.problem = d.err.Error()
		return
	}
	cmd.outcome, cmd.told = Acknowledged, told
}
