package fault

import (
	"errors"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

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
