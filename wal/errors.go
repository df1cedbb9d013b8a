package wal

import (
	"errors"

	"github.com/weirmq/weir/wal/internal/fault"
)

// These are matched with [errors.Is]. The errors that wrap them name the
// directory or file and say what to do.
var (
	// ErrLocked means that another Log has the data directory open.
	ErrLocked = fault.ErrLocked
	// ErrDamaged means that something once durable is missing or unreadable.
	ErrDamaged = fault.ErrDamaged
	// ErrNewerFormat means that a later version of Weir wrote the directory.
	ErrNewerFormat = fault.ErrNewerFormat
)

var errClosed = errors.New("the log is closed")
