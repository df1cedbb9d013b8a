package mqttbridge

import (
	"strconv"

	"github.com/weirmq/weir/broker"
)

// table is a bounded map in the broker's state. When it is full, a new row takes
// the place of the one that was added first. The state cannot be listed, so a
// ring of slots records the order:
//
//	prefix "=" row    the row's value
//	prefix "#" slot   the row in that slot
//	prefix "next"     the slot that the next new row takes
type table struct {
	prefix   string
	capacity int
}

// get returns "" for a row that is missing.
func (t table) get(tx *broker.Tx, row string) string {
	value, _ := tx.State(t.prefix + "=" + row)
	return value
}

// put forgets the row if the broker's state is full. That can cause a duplicate later, whereas holding messages back
// could lose them.
func (t table) put(tx *broker.Tx, row, value string) {
	key := t.prefix + "=" + row
	if _, exists := tx.State(key); (exists || t.takeSlot(tx, row)) && tx.SetState(key, value) != nil {
		tx.DeleteState(key)
	}
}

func (t table) takeSlot(tx *broker.Tx, row string) bool {
	text, _ := tx.State(t.prefix + "next")
	slot, _ := strconv.Atoi(text) // 0 at first
	slotKey := t.prefix + "#" + strconv.Itoa(slot)
	if oldest, taken := tx.State(slotKey); taken {
		tx.DeleteState(t.prefix + "=" + oldest)
	}
	return tx.SetState(slotKey, row) == nil && tx.SetState(t.prefix+"next", strconv.Itoa((slot+1)%t.capacity)) == nil
}
