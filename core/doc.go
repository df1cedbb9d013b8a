// Package core is Weir's state machine: streams and consumer groups with the
// semantics of Redis Streams, and strings, hashes and sorted sets beside them.
// It has no sockets, files, clock or goroutines. Of Weir's packages it may import core/internal and the leaves under internal, but
// never broker, wal, config or an adapter.
//
// Operations are methods of [Tx]. Each runs against memory and appends its
// effects to the [Engine]'s open batch. An effect records an outcome, such as
// "append this entry with this ID", rather than a request. Applying the same
// batches to a new Engine therefore gives the same state, without a clock.
//
// Programs normally get a Tx from package broker. The broker owns the Engine and
// its lock, logs its batches, and holds results back until they are durable.
//
// Times are Unix milliseconds and durations are milliseconds. No operation keeps
// a slice that it is given. Whatever it returns may be kept, and read on any
// goroutine.
//
// # The path of an operation
//
// [Tx.Ack], in group_ack.go, is a short example.
//
//  1. Decide. The operation checks its arguments and works out what to change,
//     but changes nothing yet. Larger operations do this in functions named plan...
//  2. Page in blocks. Entries are stored in blocks, and a cold block is on disk. A
//     lookup in a cold block returns a placeholder, and Tx.blocksErr then returns
//     block.ErrCold. The function paged wraps the operation, directly or through
//     pagedStream or pagedGroup. It releases the lock, loads the blocks and starts
//     again at step 1.
//  3. Emit effects. Tx.emit encodes each change into the open batch. From the
//     first effect on, the Tx keeps the lock. Larger operations do this in
//     functions named carryOut...
//  4. Apply. Tx.emit applies each effect at once, through the table in effect.go.
//     [Engine.Apply] uses the same table to replay a log.
//
// The broker then takes the batch with [Engine.Seal] and logs it. It replies when
// the batch that [Tx.Needs] names is durable.
//
// An effect's kind, the Tx method that emits it and the Engine method that
// applies it often share a name: makeDue, Tx.makeDue and Engine.makeDue.
//
// # Files
//
// A file's prefix names the part that it belongs to.
//
//	engine      the Engine, Tx, the structs that hold the state, Tick and timers
//	effect      the format of effects, and how the common ones are applied
//	stream      append, range, delete, trim, names, delays, subjects and views
//	group       cursors, consumers, reads, acknowledgements, claims and push members
//	policy      retries, dead letters, redrive and ordering by key
//	retention   limits on age and size, and which entries groups still need
//	value       strings, hashes and sorted sets, and the names that they share with streams
//	subject     the index by subject: queries, limits for each subject, rollups and TTLs
//	operate     what an operator does: create, edit, trim, purge, pause, seek, skip and give up
//	config      applying and reloading the configured streams and groups
//	adapter     storage for adapters: state, notes and hidden streams
//	info        descriptions and counters
//	checkpoint  saving, restoring and compacting the state
//	import      the steps of `weir import`
//	repair      recovering from unreadable blocks and gaps in the log
//
// entry.go, id.go and errors.go have the types that all parts use. The data
// structures are in core/internal: block stores entries, pending is a group's
// pending list, keyqueue orders entries by key, idempotent detects repeated
// appends, subjectindex finds entries by subject, collection is a hash or sorted
// set, wire encodes what is stored, and sorted, ranked and bitset are containers.
//
// # Terms in the comments
//
// An ordinal is an entry's position in its stream. It counts up from 1 and is never
// reused. A derived field is not logged or saved, so it may change without an
// effect. A sweep applies one stream's retention. docs/glossary.md defines the
// states of an entry, such as due, held and given up.
package core
