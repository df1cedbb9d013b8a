package server

import "github.com/weirmq/weir/broker"

// taskQueue runs functions in order, each in a later step of its own that acts for the broker. It uses one timer at a
// time, so other timers do not wait for the whole queue.
type taskQueue struct {
	tasks []func(*broker.Tx)
}

func (q *taskQueue) add(tx *broker.Tx, task func(*broker.Tx)) {
	q.tasks = append(q.tasks, task)
	if len(q.tasks) == 1 {
		schedule(tx, tx.Now(), q.runNext)
	}
}

func (q *taskQueue) runNext(tx *broker.Tx) {
	q.tasks[0](tx)
	q.tasks[0], q.tasks = nil, q.tasks[1:]
	if len(q.tasks) > 0 {
		schedule(tx, tx.Now(), q.runNext)
	}
}
