package natsbridge

import (
	"cmp"
	"encoding/binary"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// mark says how far a route has got in a remote stream: all of its messages up to seq
// are dealt with. It is stored as three big-endian numbers of 8 bytes, so replacing it
// never needs more room:
//
//	created | seq | newest
type mark struct {
	// created tells the remote stream from others of its name. Times are the remote's,
	// in Unix nanoseconds.
	created int64
	seq     uint64
	// newest is the latest time of any of those messages. A later one at or below seq
	// shows that the remote has lost messages, and used their numbers again.
	newest int64
}

const markSize = 24

func loadMark(tx *broker.Tx, key string) (m mark, found bool) {
	value, _ := tx.State(key)
	if len(value) != markSize {
		return mark{}, false
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64([]byte(value[8*i : 8*i+8])) }
	return mark{int64(number(0)), number(1), int64(number(2))}, true
}

func (m mark) save(tx *broker.Tx, key string) error {
	value := make([]byte, 0, markSize)
	for _, number := range [...]uint64{uint64(m.created), m.seq, uint64(m.newest)} {
		value = binary.BigEndian.AppendUint64(value, number)
	}
	return tx.SetState(key, string(value))
}

// place is where a message lies in its remote stream.
type place struct {
	seq  uint64
	time int64
}

// once returns a store that passes over a message which the mark covers, and otherwise
// moves the mark in the same step. No earlier message may be missing.
func once(key string, at place, store func(*broker.Tx, string) error) func(*broker.Tx, string) error {
	return func(tx *broker.Tx, stream string) error {
		m, _ := loadMark(tx, key)
		if at.seq <= m.seq && at.time <= m.newest {
			return nil
		}
		err := store(tx, stream)
		if err != nil && !bridge.OverLimit(err) {
			return err
		}
		m.seq, m.newest = at.seq, max(m.newest, at.time)
		return cmp.Or(m.save(tx, key), err)
	}
}
