// Package core is Weir's state machine: streams and consumer groups with the
// semantics of Redis Streams. It has no sockets, files, clock or goroutines.
//
// Operations are methods of [Tx]. Each runs against memory and appends its
// effects to the [Engine]'s open batch. Effects are outcomes, so applying the
// same batches to a new Engine gives the same state without a clock.
//
// Programs normally reach a Tx through package broker, which owns the Engine,
// logs its batches and holds results back until they are durable.
//
// Times are Unix milliseconds and durations milliseconds. No operation keeps a
// slice that it is given, and whatever it returns may be kept and read on any
// goroutine.
package core
