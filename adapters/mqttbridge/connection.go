package mqttbridge

import (
	"context"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

const (
	// requestTimeout is how long the answer to a subscription may take once nothing else is
	// arriving. It can be queued behind a backlog.
	requestTimeout = 2 * time.Minute
	// farewellMillis is how long the remote has to close its end after DISCONNECT.
	farewellMillis = 300
)

// connection is one logged-in connection. Its owner must call close.
type connection struct {
	client  mqtt.Client
	socket  *socket
	resumed bool // the remote still had the session

	life  context.Context
	abort context.CancelCauseFunc
	watch sync.WaitGroup
}

// Context ends with the connection, and its cause says why.
func (c *connection) Context() context.Context { return c.life }

// Abort closes the socket at once.
func (c *connection) Abort(cause error) { c.abort(cause) }

// Written is the socket's.
func (c *connection) Written() int64 { return c.socket.raw.Written() }

// Confirmed is the socket's.
func (c *connection) Confirmed() int64 { return c.socket.raw.Confirmed() }

// await waits for the answer to a request. A token alone will not do: paho
// leaves some open for ever when the connection is lost.
func (c *connection) await(ctx context.Context, token mqtt.Token) error {
	ctx, cancel := c.socket.raw.Patiently(ctx, requestTimeout)
	defer cancel()
	select {
	case <-token.Done():
		if err := token.Error(); err == nil || c.life.Err() == nil {
			return err
		}
	case <-c.life.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return context.Cause(c.life)
}

// close says goodbye if it still can, and waits for paho's workers to end.
func (c *connection) close() {
	if c.life.Err() == nil {
		c.client.Disconnect(farewellMillis)
	}
	c.abort(bridge.ErrClosed)
	c.client.Disconnect(farewellMillis) // joins whichever shutdown is under way
	c.watch.Wait()
}
