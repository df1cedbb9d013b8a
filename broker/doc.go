// Package broker is a running Weir and its Go API. It owns the engine and the
// log, and is what adapters are written against.
//
// Work enters through [Broker.Do] or [Broker.Submit]. It runs at once against
// memory, one caller at a time, and its effects join the open batch. One
// committer writes and syncs batch after batch. Whatever a caller learnt rests
// on a [Commit], and must not be shown to a client before that has passed:
// Do waits for it, and an [Outbox] holds replies until then.
package broker
