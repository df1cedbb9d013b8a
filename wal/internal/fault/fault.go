// Package fault defines the errors with which a data directory is refused. Each message
// tells the operator what to do next.
//
// Of Weir's packages, it may import only internal/storage.
package fault

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// The classes of refusal. Package wal exports and documents them.
var (
	ErrDamaged     = checkpoint.ErrDamaged
	ErrNewerFormat = checkpoint.ErrNewerFormat
)

// Damage is an error that matches ErrDamaged. Its text is one line.
type Damage checkpoint.Damage

func (d *Damage) Error() string {
	return fmt.Sprintf("%v: %s: %s; with Weir stopped, run `weir verify` to list the damage and `weir repair` to mend it",
		ErrDamaged, d.Path, d.Problem)
}

func (*Damage) Unwrap() error { return ErrDamaged }

// Damaged reports what is wrong with the file or folder at path.
func Damaged(path, format string, args ...any) error {
	return &Damage{Path: path, Problem: fmt.Sprintf(format, args...)}
}

// Reading classifies an error from reading the file at offset. A missing file, a short file
// and EIO become damage. Any other error, such as a lack of permission, is returned as it is.
func Reading(path string, offset int64, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Damaged(path, "the file is missing")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Damaged(path, "the file ends within the frame at offset %d", offset)
	case errors.Is(err, syscall.EIO):
		return Damaged(path, "the disk fails to read from offset %d", offset)
	}
	return err
}

// NewerFormat reports that the file at path has a format version that this build cannot read.
func NewerFormat(path string, found byte) error {
	return fmt.Errorf("%w: %s has format version %d and this Weir reads up to %d; "+
		"run the newer Weir that wrote it", ErrNewerFormat, path, found, checkpoint.FormatVersion)
}

// Report lists damaged files, each with the first problem that was found in it.
type Report []checkpoint.Damage

// Note adds err to the report if it is damage, and otherwise returns it.
func (r *Report) Note(err error) error {
	damage, ok := errors.AsType[*Damage](err)
	if !ok {
		return err
	}
	if !r.Has(damage.Path) {
		*r = append(*r, checkpoint.Damage(*damage))
	}
	return nil
}

// Has reports whether the file at path is listed.
func (r Report) Has(path string) bool {
	return slices.ContainsFunc(r, func(d checkpoint.Damage) bool { return d.Path == path })
}
