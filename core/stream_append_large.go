package core

import (
	"errors"

	"github.com/weirmq/weir/core/internal/wire"
)

// largestEntry has room for the largest MQTT packet and its topic as a subject.
const largestEntry = 257 << 20

// AppendLarge is Append with default options, for a message that cannot be refused because
// another broker has already accepted it. It ignores MaxEntrySize and accepts up to 257 MiB.
func (tx *Tx) AppendLarge(stream string, fields [][]byte) (ID, error) {
	err := tx.e.CheckEntry(fields)
	if errors.Is(err, ErrTooLarge) && len(fields)/2 <= MaxFields && wire.FieldsSize(fields) <= largestEntry {
		err = nil
	}
	if err != nil {
		return ID{}, err
	}
	return paged(tx, func() (ID, error) { return tx.append(stream, fields, &AppendOptions{}) })
}
