package adminclient

import (
	"context"
	"strconv"
	"time"
)

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 3 * time.Second
)

// Follower is told what a tail finds. An error from it ends the tail.
type Follower struct {
	Event func(Item[Event]) error
	// Idle is called when all that has arrived has been passed on.
	Idle func() error
	// Lost is called once for each outage, and Resumed at its end.
	Lost    func(error)
	Resumed func(after Name)
}

// Tail follows a stream from after a position, or from its end for "". Once it has
// begun, it reconnects after a lost connection, and neither repeats nor skips an entry.
func (c *Client) Tail(ctx context.Context, stream, after string, f Follower) error {
	t := &tail{Client: c, Follower: f, stream: stream, after: Name(after)}
	for {
		err := t.follow(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if !t.begun || !failureOf(err).temporary {
			return err
		}
		if t.wait == 0 {
			f.Lost(err)
		}
		t.wait = min(max(2*t.wait, firstRetry), slowestRetry)
		select {
		case <-time.After(t.wait):
		case <-ctx.Done():
		}
	}
}

type tail struct {
	*Client
	Follower
	stream string
	after  Name
	number uint64 // the stream's, with which the broker notices that it was deleted during an outage
	begun  bool
	wait   time.Duration // before the next attempt, and 0 while connected
}

// follow reads one connection to its end, which is always an error.
func (t *tail) follow(ctx context.Context) error {
	return t.readEvents(ctx, streamPath(t.stream, "tail"), queryOf("after", string(t.after), "number", strconv.FormatUint(t.number, 10)), t.Idle, t.handle)
}

func (t *tail) handle(item Item[Event]) error {
	switch e := item.Value; {
	case e.Gap != nil:
		t.after = e.Gap.Through
	case e.ID != "":
		t.after = e.ID
	case e.After != "":
		if t.after, t.number, t.begun = e.After, e.Number, true; t.wait > 0 {
			t.Resumed(t.after)
		}
		t.wait = 0
		return nil
	default:
		return nil
	}
	return t.Event(item)
}
