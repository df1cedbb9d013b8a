package adminclient

import (
	"context"
	"io"
)

// Backup returns the broker's archive as it arrives, unchecked.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, "/backup", nil, nil)
}
