package natsbridge

import (
	"cmp"
	"encoding/binary"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// progress says how far a route has read a remote stream: every message up to seq has been stored or dropped. It is
// stored as three big-endian numbers of 8 bytes, so replacing it never needs more room:
//
//	created | seq | newest
type progress struct {
	// created tells the remote stream from others of its name. Times are the remote's,
	// in Unix nanoseconds.
	created int64
	seq     uint64
	// newest is the latest time of any of those messages. A later message at or below seq shows that the remote has
	// lost messages and reused their numbers.
	newest int64
}

const progressSize = 24

func loadProgress(tx *broker.Tx, key string) (m progress, found bool) {
	value, _ := tx.State(key)
	if len(value) != progressSize {
		return progress{}, false
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64([]byte(value[8*i : 8*i+8])) }
	return progress{int64(number(0)), number(1), int64(number(2))}, true
}

func (m progress) save(tx *broker.Tx, key string) error {
	value := make([]byte, 0, progressSize)
	for _, number := range [...]uint64{uint64(m.created), m.seq, uint64(m.newest)} {
		value = binary.BigEndian.AppendUint64(value, number)
	}
	return tx.SetState(key, string(value))
}

// position is where a message lies in its remote stream.
type position struct {
	seq  uint64
	time int64
}

// storeOnce wraps store. The result skips a message that the progress covers, and otherwise advances the progress in
// the same step. No earlier message may be missing.
func storeOnce(key string, at position, store func(*broker.Tx, string) error) func(*broker.Tx, string) error {
	return func(tx *broker.Tx, stream string) error {
		m, _ := loadProgress(tx, key)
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
