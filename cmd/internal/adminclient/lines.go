package adminclient

import (
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirmq/weir/internal/fieldjson"
)

const (
	// A batch is full at either of these.
	maxBatchBytes = 512 << 10
	maxBatchLines = 1000
)

// line is an entry's fields as JSON, and its place in the input.
type line struct {
	at     fieldjson.Position
	fields []byte
}

type batch struct {
	lines []line
	size  int
	last  bool
	err   error // what ended the input after lines, unless it was its end
}

// readBatches reads r until its end, a bad line or the end of ctx. A batch goes on
// growing while it waits in the channel, so no line waits for a later one.
func readBatches(ctx context.Context, r io.Reader) <-chan batch {
	waiting := make(chan batch, 1)
	put := func(b batch) bool {
		select {
		case waiting <- b:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		err := readLines(r, func(l line) bool {
			var b batch
			select {
			case b = <-waiting:
				if len(b.lines) == maxBatchLines || b.size+len(l.fields) > maxBatchBytes {
					waiting <- b // there is room, since nobody else sends
					b = batch{}
				}
			default:
			}
			return put(batch{lines: append(b.lines, l), size: b.size + len(l.fields)})
		})
		put(batch{last: true, err: err})
	}()
	return waiting
}

func readLines(r io.Reader, yield func(line) bool) error {
	for entries := fieldjson.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop))); ; {
		fields, at, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || !yield(line{at, encode(fields)}) {
			return err
		}
	}
}
