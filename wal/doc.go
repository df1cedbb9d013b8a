// Package wal is Weir's write-ahead log. It stores a sequence of opaque, checksummed
// batches, numbered from 1, in a locked data directory. It also stores the directory's
// checkpoint, which makes it safe to delete the oldest batches.
//
// A batch survives a power cut once [Log.Sync] has returned. After a crash, [Open] keeps
// an unbroken run of the appended batches, which includes every synced one. It moves an
// unfinished write to set-aside/. If it finds a fault that a crash cannot cause, it
// returns [ErrDamaged] and changes nothing.
//
// Of Weir's packages, wal may import its own internal ones, internal/storage,
// internal/iolock and internal/replica. It must not import core, config, broker or an adapter.
package wal
