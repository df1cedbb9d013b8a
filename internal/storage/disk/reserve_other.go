//go:build !linux

package disk

import "errors"

// Reserve implements [FS].
func (OS) Reserve(string) (Reservation, error) { return nil, errors.ErrUnsupported }
