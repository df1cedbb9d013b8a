package server

import (
	"testing"
	"unsafe"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
)

// A packet's topic is part of a chunk, which no limit counts.
func TestKeptTopicsHaveTheirOwnMemory(t *testing.T) {
	p := packet.Publish{Topic: "a/b", TopicAlias: 1}
	st, r, w := new(shardState), new(reader), new(writer)
	st.addRetained(nil, &retained{topic: p.Topic})
	if err := r.resolveAlias(&p); err != nil {
		t.Fatal(err)
	}
	w.useAlias(&p, 1)
	for keeper, kept := range map[string]string{
		"a waiting message":  (&message{Publish: p}).clone().Topic,
		"a retained message": st.retained.get(p.Topic).topic,
		"the client's alias": r.aliases[1],
		"the server's alias": w.topics[0],
	} {
		if kept != p.Topic || unsafe.StringData(kept) == unsafe.StringData(p.Topic) {
			t.Errorf("%s has %q, or shares its memory", keeper, kept)
		}
	}
}
