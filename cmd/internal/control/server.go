package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// maxCallers are served at once. The others wait.
	maxCallers = 4
	// acceptPause follows a failed accept.
	acceptPause = 50 * time.Millisecond
)

// Serve answers callers until stop is called. For each request it sends a channel on reloads,
// which has room for the Verdict. identity is called on other goroutines.
func Serve(identity func() Identity, reloads chan<- chan<- Verdict) (stop func(), _ error) {
	socket, remove, err := listen()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range maxCallers {
		running.Go(func() {
			for {
				if conn, err := socket.AcceptUnix(); err == nil {
					answer(ctx, conn, identity(), reloads)
				} else if errors.Is(err, net.ErrClosed) {
					return
				} else {
					time.Sleep(acceptPause)
				}
			}
		})
	}
	return func() {
		cancel()
		_ = socket.Close() // nothing is written to it
		running.Wait()
		remove()
	}, nil
}

func answer(ctx context.Context, conn *net.UnixConn, identity Identity, reloads chan<- chan<- Verdict) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(requestTimeout)) // a closed socket fails the write too
	out, asked := json.NewEncoder(conn), make([]byte, len(request))
	if !mayCall(conn) || out.Encode(identity) != nil {
		return
	} else if _, err := io.ReadFull(conn, asked); err != nil || string(asked) != request {
		return
	}
	verdict := make(chan Verdict, 1)
	select {
	case reloads <- verdict:
		v := <-verdict
		_ = conn.SetDeadline(time.Now().Add(requestTimeout)) // as above
		_ = out.Encode(v)                                    // the log has it too
	case <-ctx.Done():
	}
}
