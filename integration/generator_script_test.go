package integration

import (
	"slices"
	"strconv"
	"strings"
)

// batchScript runs the commands in ARGV, each after its number of arguments, and returns their replies.
const batchScript = `
	local replies, at = {}, 1
	while at <= #ARGV do
		local last = at + ARGV[at]
		replies[#replies + 1], at = redis.FUNCTION(unpack(ARGV, at + 1, last)), last + 1
	end
	return replies`

// scriptStep now and then sends a few commands as one script. With redis.call, the script ends at the first error.
func (g *generator) scriptStep() {
	if g.IntN(10) > 0 {
		return
	}
	var commands [][]string
	request := []string{g.pick("EVAL", "EVAL", "EVAL", "EVAL_RO"), strings.Replace(batchScript, "FUNCTION", g.pick("call", "pcall", "pcall"), 1), "0"}
	g.look(g.pick(streamNames...))
	for range 1 + g.IntN(5) {
		args := g.valueCommand()
		if g.IntN(2) == 0 {
			args = g.spoiled([]func() string{g.change, g.change, g.query}[g.IntN(3)]())
		}
		// These need a look at Redis just before or after them.
		if g.comparableOnValues(args, true) && !has(args, "DELREF") && !has(args, "*") && !strings.EqualFold(args[0], "XINFO") {
			commands = append(commands, args)
			request = slices.Concat(request, []string{strconv.Itoa(len(args))}, args)
		}
	}
	if g.IntN(2) == 0 {
		request[0], request[1] = strings.Replace(request[0], "EVAL", "EVALSHA", 1), g.c.both("SCRIPT", "LOAD", request[1]).Text
	}
	g.c.checkEach(request, commands, g.c.weir.Do(request...), g.c.redis.Do(request...))
	g.removeStrays()
}
