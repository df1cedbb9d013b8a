package bridge

import (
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

// Append stores a message's fields.
func (l SizeLimit) Append(tx *broker.Tx, stream string, fields [][]byte) (err error) {
	if l == 0 {
		_, err = tx.AppendLarge(stream, fields)
	} else {
		_, err = tx.Append(stream, fields, core.AppendOptions{})
	}
	return err
}
