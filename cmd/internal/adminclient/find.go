package adminclient

import (
	"context"
	"errors"
	"io"
)

// Search says which entries to find. Only Stream and one of Field and Text are required.
type Search struct {
	Stream              string
	Field, Value, Text  string
	Since, Until, Count string
}

// Scan is how far a search has come.
type Scan struct {
	Scanned, Total, Matched int64
	// Next is the ID to go on from, if Count ended the search.
	Next Name
}

// Find passes the matching entries and the broker's reports of progress to event, and calls idle before it waits for
// more. It returns the last report, even with an error. The broker stops scanning when Find returns.
func (c *Client) Find(ctx context.Context, s Search, idle func() error, event func(Item[Event]) error) (last Scan, _ error) {
	query := queryOf("field", s.Field, "text", s.Text, "since", s.Since, "until", s.Until, "count", s.Count)
	if s.Field != "" {
		query.Set("value", s.Value)
	}
	err := c.readEvents(ctx, streamPath(s.Stream, "find"), query, idle, func(item Item[Event]) error {
		if ctx.Err() != nil { // more lines may be buffered
			return context.Cause(ctx)
		} else if item.Value.Done != nil {
			last = *item.Value.Done
			return io.EOF
		} else if item.Value.Progress != nil {
			last = *item.Value.Progress
		}
		return event(item)
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return last, err
}
