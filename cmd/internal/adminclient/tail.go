package adminclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/url"
	"time"
)

const (
	// idleTimeout is several heartbeats.
	idleTimeout  = time.Minute
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 3 * time.Second
)

// Event is an entry, or else a Gap.
type Event struct {
	ID     Name
	Fields json.RawMessage
	// Gap is entries that were removed before they could be read.
	Gap *struct{ After, Through Name }

	After Name
	Error *struct{ Code, Message string }
}

// Follower is told what a tail finds. An error from it ends the tail.
type Follower struct {
	Event func(Item[Event]) error
	// Idle is called when all that has arrived has been passed on.
	Idle func() error
	// Lost is called once for each outage, and Resumed at its end.
	Lost    func(error)
	Resumed func(after Name)
}

// Tail follows a stream from after an ID, or from its end for "". Once it has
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
	begun  bool
	wait   time.Duration // before the next attempt, and 0 while connected
}

// follow reads one connection to its end, which is always an error.
func (t *tail) follow(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	body, err := t.open(ctx, streamPath(t.stream, "tail"), url.Values{"after": {string(t.after)}}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReaderSize(idleTimeoutReader{body, disconnect}, 64<<10); ; {
		if waiting, _ := lines.Peek(lines.Buffered()); bytes.IndexByte(waiting, '\n') < 0 {
			if err := t.Idle(); err != nil {
				return err
			}
		}
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return &failure{text: "the connection to " + t.base + " was lost", temporary: true}
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if err := t.handleLine(line); err != nil {
				return err
			}
		}
	}
}

func (t *tail) handleLine(line []byte) error {
	var item Item[Event]
	if json.Unmarshal(line, &item) != nil {
		return t.notWeir(200)
	}
	switch e := item.Value; {
	case e.Error != nil:
		return &failure{text: e.Error.Message, temporary: e.Error.Code == "unavailable"}
	case e.Gap != nil:
		t.after = e.Gap.Through
	case e.ID != "":
		t.after = e.ID
	case e.After != "":
		if t.after, t.begun = e.After, true; t.wait > 0 {
			t.Resumed(t.after)
		}
		t.wait = 0
		return nil
	default:
		return nil
	}
	return t.Event(item)
}

// idleTimeoutReader disconnects if a read takes longer than idleTimeout.
type idleTimeoutReader struct {
	io.Reader
	disconnect func()
}

func (w idleTimeoutReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(idleTimeout, w.disconnect).Stop()
	return w.Reader.Read(p)
}
