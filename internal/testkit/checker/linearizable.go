package checker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchTime bounds the search for an order. One that exists is found in a moment.
const searchTime = 2 * time.Minute

// Verify reads the streams at addr, and has Porcupine look for an order of all the commands
// that explains every reply. Its errors, and what must hold when it is called, are those of
// [Checker.Verify]. It ends the Timeline.
func (l *Timeline) Verify(addr string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var violations Violations
	for n := range timelineStreams {
		stream := l.stream(n)
		replies, err := ask(addr, l.opts, [][]string{{"XINFO", "STREAM", stream, "FULL", "COUNT", "0"}})
		if err != nil {
			return err
		} else if reply := replies[0]; reply.Kind == '-' && l.opts.refuses(reply.Text) {
			return fmt.Errorf("reading %s: %s", stream, reply)
		}
		var d decoder
		final := d.stream(replies[0])
		if d.err != nil {
			return Violations{{BadReply, "reading " + stream + " gave " + d.err.Error()}}
		}
		calls := slices.DeleteFunc(slices.Clone(l.calls), func(c *call) bool { return c.stream != stream })
		violations = append(violations, judge(stream, calls, final, l.now+1)...)
	}
	if len(violations) > 0 {
		return violations
	}
	return nil
}

// judge holds one stream's calls against the state that they had left by the moment end.
func judge(name string, calls []*call, final stream, end Mark) (violations Violations) {
	for _, c := range calls {
		if c.problem != "" {
			violations = append(violations, Violation{BadReply, fmt.Sprintf("`%s` gave %s", strings.Join(c.words(), " "), c.problem)})
		}
	}
	var history []porcupine.Operation
	for _, c := range settle(name, calls, final, end) {
		history = append(history, porcupine.Operation{Input: c, Call: int64(c.sent), Return: int64(c.answered)})
	}
	model := porcupine.Model{
		Init:  func() any { return replayed{} },
		Step:  func(before, c, _ any) (bool, any) { return before.(replayed).step(c.(*call)) },
		Equal: func(a, b any) bool { return a.(replayed).equal(b.(replayed)) },
	}
	switch porcupine.CheckOperationsTimeout(model, history, searchTime) {
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(model, history, searchTime)
		violations = append(violations, Violation{NotLinearizable, name + ": " + firstUnexplained(history, info)})
	case porcupine.Unknown:
		violations = append(violations, Violation{NotLinearizable, name + ": no order was found in " + searchTime.String()})
	}
	return violations
}

// firstUnexplained describes the earliest reply that the longest order found leaves out.
func firstUnexplained(history []porcupine.Operation, info porcupine.LinearizationInfo) string {
	ordered := map[any]bool{}
	if orders := info.PartialLinearizationsOperations()[0]; len(orders) > 0 {
		for _, op := range slices.MaxFunc(orders, func(a, b []porcupine.Operation) int { return len(a) - len(b) }) {
			ordered[op.Input] = true
		}
	}
	left := slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool { return ordered[op.Input] })
	c := slices.MinFunc(left, func(a, b porcupine.Operation) int { return int(a.Return - b.Return) }).Input.(*call)
	var told []string
	for _, e := range c.told[max(len(c.told)-2*readCount, 0):] {
		told = append(told, strings.TrimSpace(e.id.String()+" "+e.value))
	}
	return fmt.Sprintf("after %d of %d commands, no order explains the %s `%s` between moments %d and %d, whose reply ends in %q",
		len(ordered), len(history), c.outcome, strings.Join(c.words(), " "), c.sent, c.answered, told)
}

// settle returns the calls that have taken effect, and then reads of the final state. A call
// without a reply would double the orders to try, so it gets the reply that the final state
// shows for it, and is left out if that shows none.
func settle(name string, calls []*call, final stream, end Mark) (settled []*call) {
	pending := final.groups[timelineGroup].pending
	byValue, received := map[string]entry{}, map[id]bool{}
	for _, c := range calls {
		for _, e := range c.told {
			received[e.id] = received[e.id] || c.kind == Deliver
		}
	}
	// Nobody acknowledges what was never received, and a consumer ends with its first lost reply.
	unreceived := map[string][]entry{}
	lastPending := &call{kind: Pending, stream: name, sent: end + 1, answered: end + 2, outcome: Acknowledged}
	for _, e := range final.entries {
		byValue[e.value] = e
		if d, ok := pending[e.id]; ok && !received[e.id] {
			unreceived[d.owner] = append(unreceived[d.owner], e)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(pending), id.compare) {
		lastPending.told = append(lastPending.told, entry{id: id})
	}
	for _, c := range calls {
		switch c.outcome {
		case Acknowledged:
			settled = append(settled, c)
		case Unknown:
			guess := *c
			guess.answered = end
			if e, ok := byValue[c.value]; ok && c.kind == Append {
				guess.told = []entry{e}
			} else if c.kind == Deliver {
				guess.told = unreceived[c.consumer]
			}
			if _, stays := pending[c.id]; len(guess.told) > 0 || c.kind == Ack && !stays {
				settled = append(settled, &guess)
			}
		}
	}
	return append(settled, lastPending, &call{kind: Range, stream: name, sent: end + 1, answered: end + 2, outcome: Acknowledged, told: final.entries})
}
