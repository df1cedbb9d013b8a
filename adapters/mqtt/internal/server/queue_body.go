package server

import (
	"strconv"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// body is a queue's reference to a message that several queues hold. The message is in a hidden stream of bodies,
// followed by one empty value, a token, for each of those queues. A queue removes its token with its entry, and the
// message is removed with the last token. So the reference counts are on disk, and take no memory.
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
// Disk space is freed a block at a time. So the message is stored beside those of the longest queue, which will
// probably need it last. A session that never returns then keeps only blocks of its own messages.
func (st *shardState) addBody(tx *broker.Tx, m *message, serial uint64, destinations []destination) {
	var longest *queue
	most := int64(-1)
	for _, to := range destinations {
		if n := to.queue.stream(tx).Info().Len; n > most {
			longest, most = to.queue, n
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

// read returns nil if a repair has removed the message. It may release the lock.
func (b *body) read(tx *broker.Tx) (*message, error) {
	m, _, err := readValue(b.stream(tx), b.slot.Ordinal)
	return m, err
}

func (b *body) release(tx *broker.Tx) {
	stream, first := b.stream(tx), b.slot.Ordinal+1
	stream.Remove(b.token)
	if stream.Count(first, first+b.tokens) > 0 {
		return
	}
	stream.Remove(b.slot)
	if stream.Info().Len == 0 {
		stream.Drop()
	}
}
