package checker

import (
	"maps"
	"slices"
)

// knowledge is what clients have been told, by stream. They name no ID that is
// not in it, so a command never races with the append or delivery that it rests on.
type knowledge map[string]*knownStream

type knownStream struct {
	last    id
	entries sortedIDs
	pending map[string]sortedIDs // by group
}

func knowledgeOf(s state) knowledge {
	k := knowledge{}
	for n := range allStreams {
		stream := s[streamName(n)]
		known := &knownStream{last: stream.last, pending: map[string]sortedIDs{}}
		for _, e := range stream.entries {
			known.entries = append(known.entries, e.id)
		}
		for name, g := range stream.groups {
			known.pending[name] = slices.SortedFunc(maps.Keys(g.pending), id.compare)
		}
		k[streamName(n)] = known
	}
	return k
}

// learn takes in an acknowledged command.
func (k *knownStream) learn(cmd command) {
	for _, e := range cmd.told {
		k.last, k.entries = later(k.last, e.id), k.entries.with(e.id)
		if cmd.kind == Deliver {
			k.pending[cmd.group] = k.pending[cmd.group].with(e.id)
		}
	}
	switch cmd.kind {
	case Delete:
		k.entries = k.entries.without(cmd.ids)
	case Trim:
		k.entries = slices.DeleteFunc(k.entries, cmd.ids[0].after)
	case Ack:
		k.pending[cmd.group] = k.pending[cmd.group].without(cmd.ids)
	}
}

// sortedIDs is a set. Its methods reuse its memory.
type sortedIDs []id

func (s sortedIDs) with(one id) sortedIDs {
	if at, found := slices.BinarySearchFunc(s, one, id.compare); !found {
		return slices.Insert(s, at, one)
	}
	return s
}

func (s sortedIDs) without(ids []id) sortedIDs {
	return slices.DeleteFunc(s, func(one id) bool { return slices.Contains(ids, one) })
}
