//go:build !linux

package disk

import "errors"

// CreateDirect implements [FS]. Only Linux supports it.
func (OS) CreateDirect(string) (File, error) { return nil, errors.ErrUnsupported }
