package adminclient

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/weirmq/weir/internal/fieldjson"
)

// Publish adds one entry of names and values, and returns its ID.
func (c *Client) Publish(ctx context.Context, stream string, fields [][]byte) (Name, error) {
	ids, err := c.add(ctx, stream, []line{{fields: encode(fields)}})
	if err != nil && !failureOf(err).refused {
		return "", fmt.Errorf("%w; the entry may or may not have been stored", err)
	} else if err != nil {
		return "", err
	}
	return ids[0], nil
}

func encode(flat [][]byte) []byte {
	return fieldjson.Append(nil, func(yield func(name, value []byte) bool) {
		for i := 0; i < len(flat) && yield(flat[i], flat[i+1]); {
			i += 2
		}
	})
}

// add stores all of lines or none.
func (c *Client) add(ctx context.Context, stream string, lines []line) ([]Name, error) {
	body := []byte(`{"entries":[`)
	for _, l := range lines {
		body = append(append(append(body, `{"fields":`...), l.fields...), "},"...)
	}
	var reply struct{ IDs []Name }
	err := c.call(ctx, streamPath(stream, "entries"), nil, append(body[:len(body)-1], "]}"...), &reply)
	if err == nil && len(reply.IDs) != len(lines) {
		err = c.notWeir(http.StatusOK)
	}
	return reply.IDs, err
}

// Published describes the entries that were stored.
type Published struct {
	Count int  `json:"count"`
	First Name `json:"first_id,omitempty"`
	Last  Name `json:"last_id,omitempty"`
}

// PublishLines adds the entries that a [fieldjson.Reader] finds in r, in order. A batch
// is whatever was read while the one before was being stored. An error names its
// position; every entry before that is stored, and none after unless it says so.
func (c *Client) PublishLines(ctx context.Context, stream string, r io.Reader, progress func(int)) (Published, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := &publisher{Client: c, stream: stream, progress: progress}
	for batches := readBatches(ctx, r); ctx.Err() == nil; {
		select {
		case b := <-batches:
			// A request that is under way is finished, so that the count is right.
			if err := p.store(context.WithoutCancel(ctx), b.lines); err != nil {
				return p.Published, err
			} else if b.last {
				return p.Published, b.err
			}
		case <-ctx.Done():
		}
	}
	if p.through.Item > 0 {
		return p.Published, fmt.Errorf("stopped after %s: %w", p.through, context.Cause(ctx))
	}
	return p.Published, fmt.Errorf("stopped before line %d: %w", p.through.LastLine+1, context.Cause(ctx))
}

type publisher struct {
	*Client
	Published
	stream   string
	through  fieldjson.Position // of the last entry stored
	progress func(int)
}

// store adds a batch. If the batch is refused, store splits it in halves until it finds the line at fault.
func (p *publisher) store(ctx context.Context, lines []line) error {
	if len(lines) == 0 {
		return nil
	}
	first, last := lines[0].at, lines[len(lines)-1].at
	ids, err := p.add(ctx, p.stream, lines)
	switch f := failureOf(err); {
	case err == nil:
		if p.Count == 0 {
			p.First = ids[0]
		}
		p.Count, p.Last, p.through = p.Count+len(ids), ids[len(ids)-1], last
		p.progress(len(ids))
		return nil
	case !f.refused:
		return fmt.Errorf("%s were stored either all or not at all: %w", span(first, last), err)
	case len(lines) == 1 || f.status == 0 || f.status == http.StatusUnauthorized || f.status == http.StatusTooManyRequests:
		return fmt.Errorf("%s: %w", first, err)
	}
	if err := p.store(ctx, lines[:len(lines)/2]); err != nil {
		return err
	}
	return p.store(ctx, lines[len(lines)/2:])
}

func span(first, last fieldjson.Position) string {
	if first.Item == 0 && last.Item == 0 {
		return fmt.Sprintf("lines %d to %d", first.Line, last.LastLine)
	}
	return fmt.Sprintf("the entries from %s to %s", first, last)
}
