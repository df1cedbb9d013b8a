package adminclient

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
)

// Arguments is the body of a request. Text that a user gave is a [Name], so that every byte arrives.
type Arguments map[string]any

// Change is a request that changes a stream or a group.
type Change struct {
	Method string
	// Path is the stream's name and the segments that follow it.
	Path []string
	Body Arguments
}

// Outcome is what a Change did, or would do. Each kind of change sets some of the fields.
type Outcome struct {
	Created, Changed, Configured bool

	Removed, Unacked, Pending, Delayed, Groups, Lag, Skipped, Replayed, Count, Released int64

	Through, Cursor Name
	DelayedThrough  uint64 `json:"delayed_through"`
	NotFound        []Name `json:"not_found"`
	DeadLetter      Name   `json:"dead_letter"`

	Subjects          []Name
	Retention, Policy Settings
}

// DryRun returns what change would do, and changes nothing.
func (c *Client) DryRun(ctx context.Context, change Change) (Item[Outcome], error) {
	body := Arguments{"dry_run": true}
	maps.Copy(body, change.Body)
	change.Body = body
	return c.send(ctx, change)
}

// Apply makes a change. It sends the request only once.
func (c *Client) Apply(ctx context.Context, change Change) (Item[Outcome], error) {
	outcome, err := c.send(ctx, change)
	if err != nil && !failureOf(err).refused {
		err = fmt.Errorf("%w\nThe change may or may not have been made; `weir streams` and `weir groups` show which", err)
	}
	return outcome, err
}

func (c *Client) send(ctx context.Context, change Change) (outcome Item[Outcome], _ error) {
	body := []byte("{}")
	if change.Body != nil {
		body, _ = json.Marshal(change.Body) // text, numbers and lists of them
	}
	err := c.request(ctx, change.Method, streamPath(change.Path...), nil, body, &outcome)
	return outcome, err
}
