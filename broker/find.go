package broker

import (
	"bytes"
	"context"
	"runtime"
	"unicode/utf8"

	"github.com/weirmq/weir/core"
)

// findBytes is about how many bytes of entries Find searches at a time.
const findBytes = 1 << 20

// searching has a place for each search that may use a core at once. The other half is for the clients' work.
var searching = make(chan struct{}, max(runtime.NumCPU()/2, 1))

// FindOptions says what [Broker.Find] looks for.
type FindOptions struct {
	Stream string
	// Start and End are the lowest and highest ID to search, both included.
	Start, End core.ID
	// If Field is not nil, an entry matches if it has a field of that name with exactly the Value. Otherwise it matches
	// if Value is part of any name or value, in any case.
	Field *string
	Value string
}

// Found is a part of a search's result.
type Found struct {
	Entries []core.Entry
	// Scanned counts the entries that have been searched so far. Total is how many there are at most.
	Scanned, Total int64
	// Next is the Start that would go on from here, if Scanned is less than Total.
	Next core.ID
}

// Find searches the entries that a stream has when it is called, oldest first, and needs the right to read them. It
// reads and compares outside any transaction. It calls report for about each MiB, even if nothing in it matched, and
// stops when report returns false or ctx ends.
func (b *Broker) Find(ctx context.Context, opts FindOptions, report func(Found) bool) error {
	var found Found
	var number uint64 // of the stream
	span, matches := core.RangeOptions{Start: opts.Start, End: opts.End, MaxBytes: findBytes}, opts.matcher()
	for more := true; more; {
		var entries core.Entries
		var end uint64
		err := b.Do(ctx, func(tx *Tx) error {
			info, err := tx.Stream(opts.Stream)
			if err != nil {
				return err
			} else if number == 0 {
				if number = info.Number; info.LastID.Less(span.End) {
					span.End = info.LastID
				}
			} else if info.Number != number {
				return core.ErrNoStream
			}
			if end, err = tx.OrdinalAfter(opts.Stream, span.End); err == nil {
				entries, err = tx.Range(opts.Stream, span)
			}
			return err
		})
		if err != nil {
			return err
		}
		var last core.Entry
		if found.Entries, last, err = search(ctx, entries, matches); err != nil {
			return err
		}
		found.Scanned += int64(entries.Len())
		found.Total, more = found.Scanned, entries.Len() > 0 && last.ID.Less(span.End)
		if more {
			found.Total += max(int64(end-last.Ordinal)-1, 0)
			span.Start, _ = last.ID.Next()
			found.Next = span.Start
		}
		more = report(found) && more
	}
	return nil
}

// search returns the entries that match, and the last of all.
func search(ctx context.Context, entries core.Entries, matches func(name, value []byte) bool) (matched []core.Entry, last core.Entry, _ error) {
	searching <- struct{}{}
	defer func() { <-searching }()
	for entry, err := range entries.All() {
		if err != nil {
			return nil, last, err
		}
		last = entry
		for name, value := range entry.Fields() {
			if matches(name, value) {
				matched = append(matched, entry)
				break
			}
		}
	}
	return matched, last, ctx.Err()
}

func (opts *FindOptions) matcher() func(name, value []byte) bool {
	if opts.Field != nil {
		return func(name, value []byte) bool { return string(name) == *opts.Field && string(value) == opts.Value }
	}
	text, fold := []byte(opts.Value), func(b []byte) []byte { return b }
	if utf8.Valid(text) && !bytes.Equal(bytes.ToLower(text), bytes.ToUpper(text)) {
		text, fold = bytes.ToUpper(text), bytes.ToUpper // which, unlike ToLower, joins the two forms of sigma
	}
	return func(name, value []byte) bool {
		return bytes.Contains(fold(value), text) || bytes.Contains(fold(name), text)
	}
}
