// Package broker is one running Weir node, and its Go API. Programs embed it with [Open], and adapters are written
// against it. It may import core, wal, config and its own internal packages. It knows no protocol.
//
// A node owns the ports, the users and, in a cluster, the links to other nodes. Its data is in a shard: an engine
// with a lock and a log. When a node stops leading its cluster, it rebuilds the shard and keeps everything else.
//
// Work enters through [Broker.Do] or [Broker.Submit]. It runs at once in memory, one caller at a time, and its
// effects join the open batch. One goroutine writes and syncs batch after batch. Every result depends on a [Commit],
// and must not be shown to a client before that has passed. Do waits for it, and a [Pump] holds replies until then.
//
// Most types here are defined in the internal package that implements them, and `go doc` shows their methods there,
// as in `go doc ./broker/internal/shard Tx`. docs/architecture.md has a map.
package broker
