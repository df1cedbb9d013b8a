package adminclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/weirmq/weir/internal/fieldjson"
)

// idleTimeout is several heartbeats.
const idleTimeout = time.Minute

// Event is a line of a tail or a search. It is an entry if it has an ID.
type Event struct {
	ID     Name
	Fields json.RawMessage
	// Gap is entries that were removed before they could be read.
	Gap *struct{ After, Through Name }

	After          Name
	Number         uint64
	Progress, Done *Scan
	Error          *struct{ Code, Message string }
}

// FlatFields returns an entry's names and values in turn.
func (e *Event) FlatFields() ([][]byte, error) {
	// The broker's objects have only strings, so without an escape each quote starts or ends one. Parse is far slower.
	if !bytes.HasPrefix(e.Fields, []byte("{")) || bytes.IndexByte(e.Fields, '\\') >= 0 || bytes.Count(e.Fields, []byte(`"`))%4 != 0 {
		return fieldjson.Parse(e.Fields)
	}
	parts := bytes.Split(e.Fields, []byte(`"`))
	for i := range len(parts) / 2 {
		parts[i] = parts[2*i+1]
	}
	return parts[:len(parts)/2], nil
}

// readEvents passes each line of a reply to handle, and calls idle before it waits for more. It returns only with
// an error: theirs, the broker's, or the end of the connection.
func (c *Client) readEvents(ctx context.Context, path string, query url.Values, idle func() error, handle func(Item[Event]) error) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	body, err := c.open(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReaderSize(idleTimeoutReader{body, disconnect}, 64<<10); ; {
		if waiting, _ := lines.Peek(lines.Buffered()); bytes.IndexByte(waiting, '\n') < 0 {
			if err := idle(); err != nil {
				return err
			}
		}
		var item Item[Event]
		switch line, err := lines.ReadBytes('\n'); {
		case err != nil:
			return &failure{text: "the connection to " + c.base + " was lost", temporary: true}
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case json.Unmarshal(line, &item) != nil:
			return c.notWeir(http.StatusOK)
		case item.Value.Error != nil:
			return &failure{text: item.Value.Error.Message, temporary: item.Value.Error.Code == "unavailable"}
		}
		if err := handle(item); err != nil {
			return err
		}
	}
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
