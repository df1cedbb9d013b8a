package admin

import (
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) ack() (any, error) {
	ids := r.ids()
	count, err := call(r, func(tx *broker.Tx) (int, error) { return tx.Ack(r.stream, r.group, ids) })
	return object{"count": count}, err
}

func (r *request) nack() (any, error) {
	var opts core.NackOptions
	if r.has("delay") {
		opts.Delay = new(r.duration("delay"))
	}
	return r.withHeld(func(tx *broker.Tx, consumer string, ids []core.ID) ([]core.ID, error) {
		return tx.Nack(r.stream, r.group, consumer, ids, opts)
	})
}

func (r *request) term() (any, error) {
	reason := r.text("reason")
	return r.withHeld(func(tx *broker.Tx, consumer string, ids []core.ID) ([]core.ID, error) {
		return tx.Term(r.stream, r.group, consumer, ids, reason)
	})
}

func (r *request) withHeld(act func(tx *broker.Tx, consumer string, ids []core.ID) ([]core.ID, error)) (any, error) {
	consumer, ids := r.consumer(), r.ids()
	held, err := call(r, func(tx *broker.Tx) ([]core.ID, error) { return act(tx, consumer, ids) })
	notHeld := slices.DeleteFunc(ids, func(id core.ID) bool {
		_, found := slices.BinarySearchFunc(held, id, core.ID.Compare)
		return found
	})
	return object{"count": len(held), "not_held": idTexts(notHeld)}, err
}
