package server

import (
	"strconv"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// body is a queue's reference to a message that several queues hold. The message lies in
// a hidden stream of bodies, followed by one empty value, a token, for each of those queues.
// A queue removes its token with its entry, and the message goes with the last token. So
// the count of references is on disk, and takes no memory for each message.
type body struct {
	log    uint64 // the number of the hidden stream
	slot   core.Slot
	tokens uint64
	token  core.Slot
}

func (b *body) stream(tx *broker.Tx) core.Hidden {
	return tx.Hidden(bodiesPrefix + strconv.FormatUint(b.log, 10))
}

// addBody stores a message for the destinations to refer to, and gives each its token.
//
// The disk is freed a block at a time. So the message goes beside the others of the longest
// queue, which is likely to need it last: a session that never returns then keeps only
// blocks of its own messages.
func (st *shardState) addBody(tx *broker.Tx, m *message, serial uint64, destinations []destination) {
	var longest *queue
	most := int64(-1)
	for _, h := range destinations {
		if n := h.queue.stream(tx).Info().Len; n > most {
			longest, most = h.queue, n
		}
	}
	b := body{log: longest.bodies, tokens: uint64(len(destinations))}
	if b.stream(tx).Info().Len == 0 {
		b.log, longest.bodies = serial, serial // no name is used twice
	}
	stream := b.stream(tx)
	b.slot = stream.AppendAccepted(encode(m, entry{serial: serial}))
	for i := range destinations {
		b.token = stream.AppendAccepted(nil)
		destinations[i].body = b
	}
}

// read returns nil for a message that a repair gave up. It may let others run.
func (b *body) read(tx *broker.Tx) (*message, error) {
	m, _, err := readValue(b.stream(tx), b.slot.Ordinal)
	return m, err
}

func (b *body) release(tx *broker.Tx) {
	stream, first := b.stream(tx), b.slot.Ordinal+1
	if stream.Remove(b.token); stream.Count(first, first+b.tokens) > 0 {
		return
	}
	if stream.Remove(b.slot); stream.Info().Len == 0 {
		stream.Drop()
	}
}
