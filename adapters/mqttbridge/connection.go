package mqttbridge

import (
	"context"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

const (
	// requestTimeout is how long the answer to a subscription may take once nothing else is arriving. The answer can
	// be queued behind a backlog.
	requestTimeout = 2 * time.Minute
	// disconnectMillis is how long the remote has to close its end after DISCONNECT.
	disconnectMillis = 300
)

// connection is one logged-in connection. Its owner must call close.
type connection struct {
	*bridge.Conn
	client  mqtt.Client
	socket  *socket
	resumed bool // the remote still had the session
}

// await waits for the answer to a request. It also watches the connection, because paho never completes some tokens
// once that is lost.
func (c *connection) await(ctx context.Context, token mqtt.Token) error {
	ctx, cancel := c.WithIdleTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case <-token.Done():
		if err := token.Error(); err == nil || c.Cause() == nil {
			return err
		}
	case <-c.Context().Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return c.Cause()
}

// close sends DISCONNECT if it still can, and waits for paho's goroutines to end.
func (c *connection) close() {
	if c.Cause() == nil {
		c.client.Disconnect(disconnectMillis)
	}
	c.Abort(bridge.ErrClosed)
	c.client.Disconnect(disconnectMillis) // joins whichever shutdown is under way
	c.Shutdown()
}
