package wal

import (
	"errors"

	"github.com/weirmq/weir/wal/internal/fault"
)

// These are matched with [errors.Is]. The errors that wrap them name the
// directory or file and say what to do.
var (
	// ErrLocked means that another Log has the data directory open.
	ErrLocked = errors.New("data directory is locked")
	// ErrDamaged means that something once durable is missing or unreadable.
	ErrDamaged = fault.ErrDamaged
	// ErrNewerFormat means that a later version of Weir wrote the directory.
	ErrNewerFormat = fault.ErrNewerFormat
)

// ErrNoRoom is matched by the error of an append that a full disk has refused. The log is
// as it was before, and the append can be tried again.
var ErrNoRoom = errors.New("the disk has no room for the log")

var errClosed = errors.New("the log is closed")
