// Package wal is Weir's write-ahead log: a durable, checksummed sequence of
// opaque batches, numbered from 1, in a locked data directory. The directory also
// holds the checkpoint that lets the log's front go.
//
// A batch survives a power cut once [Log.Sync] has returned. After a crash,
// [Open] keeps an unbroken run of the batches that were appended, which includes
// every synced one, and sets an unfinished end aside. What a crash cannot
// explain it refuses with [ErrDamaged], and leaves as it is.
package wal
