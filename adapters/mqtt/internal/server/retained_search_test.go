package server

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/core"
)

func TestRetainedSearchTakesStepsAndKeepsOnlyTheNextMessages(t *testing.T) {
	const topics = 3 * searchAtOnce
	st := new(shardState)
	for i := range uint64(topics) {
		st.retained.insert(&retained{topic: fmt.Sprint(i), slot: core.Slot{Ordinal: i + 1}})
	}
	for filter, want := range map[string]struct{ steps, found int }{"#": {2, retainedAtOnce}, "+/none": {4, 0}, "7": {1, 1}} {
		p, _ := prepareSubscribe(&packet.Subscribe{Subscriptions: []packet.Subscription{{Filter: filter}}})
		steps := 1
		for s := (&session{state: st}); !s.findRetained(p); {
			steps++
		}
		if found := len(p.filters[0].retained.found); steps != want.steps || found != want.found {
			t.Errorf("%s took %d steps and found %d, want %+v", filter, steps, found, want)
		}
	}
}

func TestReplacedMessagesLeaveTheIndex(t *testing.T) {
	var tree retainedTree
	for range 1000 {
		if old := tree.get("a"); old != nil {
			tree.markGone(old)
		}
		tree.insert(&retained{topic: "a"})
	}
	if len(tree.inOrder) > 2 {
		t.Errorf("one topic has %d messages in the index", len(tree.inOrder))
	}
}
