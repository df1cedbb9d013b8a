package adminclient

import (
	"context"
)

// Diagnosis lists the broker's findings, worst first. Streams and Groups count what it examined.
type Diagnosis struct {
	Findings                 []Item[Finding]
	Omitted, Streams, Groups int64
}

// Finding is one thing that needs attention or is worth knowing. Its sentences are not yet safe to show.
type Finding struct {
	Severity, Kind              Name
	Stream, Group, Name         *Name
	Title, Cause, Next, Command string
	AtMS                        int64 `json:"at_ms"`
}

// Diagnose examines all that the user may see, or a stream, or one of its groups. Each argument may be empty.
func (c *Client) Diagnose(ctx context.Context, stream, group, limit string) (d Item[Diagnosis], err error) {
	err = c.call(ctx, "/diagnosis", queryOf("stream", stream, "group", group, "limit", limit), nil, &d)
	return d, err
}

// MayMonitor reports whether the user's diagnosis covers the whole broker.
func (c *Client) MayMonitor(ctx context.Context) (bool, error) {
	var user struct{ Monitor bool }
	err := c.call(ctx, "/whoami", nil, nil, &user)
	return user.Monitor, err
}
