//go:build !linux

package disk

import (
	"errors"
	"os"
)

// CreateDirect implements [FS]. Only Linux supports it.
func (OS) CreateDirect(string) (File, error) { return nil, errors.ErrUnsupported }

func syncData(f *os.File) error { return f.Sync() }

func startWriting(*os.File, int, int) {}

// Reserve implements [FS]. Only Linux supports it.
func (OS) Reserve(string) (Reservation, error) { return nil, errors.ErrUnsupported }

func reopenDirect(*os.File) File { return nil }
