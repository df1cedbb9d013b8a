package bridge

import (
	"errors"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// SizeLimit is the most bytes in an entry that an in route stores, or 0 for no limit.
type SizeLimit int

// SizeLimitOf returns max_entry_size if the configuration sets it. The default does not apply, because a bridge cannot
// refuse a message and would have to discard it.
func SizeLimitOf(cfg *config.Config) SizeLimit {
	if !cfg.Limits.MaxEntrySizeIsSet() {
		return 0
	}
	return SizeLimit(cfg.Limits.MaxEntrySize)
}

// Append stores a message's fields. A value that has the stream's name is renamed.
func (l SizeLimit) Append(tx *broker.Tx, stream string, fields [][]byte) error {
	err := l.append(tx, stream, fields)
	if errors.Is(err, core.ErrWrongType) { // only the streams of present routes are declared at the start
		if err = tx.Declare(stream); err == nil {
			err = l.append(tx, stream, fields)
		}
	}
	return err
}

func (l SizeLimit) append(tx *broker.Tx, stream string, fields [][]byte) (err error) {
	if l == 0 {
		_, err = tx.AppendLarge(stream, fields)
	} else {
		_, err = tx.Append(stream, fields, core.AppendOptions{})
	}
	return err
}
