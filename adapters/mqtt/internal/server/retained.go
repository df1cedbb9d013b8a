package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// retained says where a topic's retained message is.
type retained struct {
	topic     string
	slot      core.Slot
	expiresAt int64
	timer     *broker.Timer
	removal   uint64 // what retainedTree.removals became when it was replaced or removed, or 0
}

// retain makes m its topic's retained message. If m has no payload, it clears the topic's retained message.
func (st *shardState) retain(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 {
		st.clearRetained(tx, m.Topic)
		return nil
	}
	if err := st.admitTopic(tx, m); err != nil {
		return err
	}
	slot, err := keepMessage(tx, m)
	if err != nil {
		return err
	}
	if old := st.retained.get(m.Topic); old != nil {
		st.removeRetained(tx, old)
	}
	putState(tx, retainedPrefix+m.Topic, fmt.Sprint(slot.Ordinal, slot.Size, m.expiresAt))
	st.addRetained(tx, &retained{topic: m.Topic, slot: slot, expiresAt: m.expiresAt})
	return nil
}

// retainAccepted is retain for a message that can no longer be refused. It counts a failure.
func (st *shardState) retainAccepted(tx *broker.Tx, m *message) {
	if err := st.retain(tx, m); err != nil {
		tx.Lost(countDropped, "MQTT messages could not be retained", "topic", clip(m.Topic), "reason", err)
	}
}

// admitRetained returns an error if m is to be retained and cannot be.
func (st *shardState) admitRetained(tx *broker.Tx, m *message) error {
	if !m.Retain || len(m.Payload) == 0 {
		return nil
	}
	return cmp.Or(tx.DiskRoom(), st.admitTopic(tx, m))
}

// admitTopic returns an error if retaining m would add a topic, and the stored state has no room for it.
func (st *shardState) admitTopic(tx *broker.Tx, m *message) error {
	if len(m.Payload) == 0 || st.retained.get(m.Topic) != nil {
		return nil
	}
	return cmp.Or(admit(tx, len(m.Topic)), st.admitLevels(len(levelsOf(m.Topic))))
}

func (st *shardState) addRetained(tx *broker.Tx, r *retained) {
	r.topic = strings.Clone(r.topic)
	st.levels += len(levelsOf(r.topic))
	st.retained.insert(r)
	if r.expiresAt != 0 {
		r.timer = schedule(tx, r.expiresAt, func(tx *broker.Tx) { st.clearRetained(tx, r.topic) })
	}
}

func (st *shardState) clearRetained(tx *broker.Tx, topic string) {
	tx.DeleteState(retainedPrefix + topic)
	if r := st.retained.get(topic); r != nil {
		st.removeRetained(tx, r)
		st.retained.remove(topic)
	}
}

func (st *shardState) removeRetained(tx *broker.Tx, r *retained) {
	st.retained.markGone(r)
	st.levels -= len(levelsOf(r.topic))
	tx.Unschedule(r.timer)
	tx.Hidden(messagesStream).Remove(r.slot)
}
