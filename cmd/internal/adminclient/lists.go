package adminclient

import (
	"context"
	"encoding/json"
	"iter"
	"net/url"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// pageSize is how many items to ask for at once.
const pageSize = "1000"

// Name is any bytes. It prints in a form that is safe to show.
type Name string

func (n Name) String() string { return terminal.Word(string(n)) }

// UnmarshalJSON takes a string, or {"b64":"..."}.
func (n *Name) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(n))
	}
	var binary struct{ B64 []byte }
	err := json.Unmarshal(data, &binary)
	*n = Name(binary.B64)
	return err
}

// Item holds an object twice: the fields that tables show, and the JSON as it arrived.
type Item[T any] struct {
	Value T
	JSON  json.RawMessage
}

// UnmarshalJSON implements [json.Unmarshaler].
func (i *Item[T]) UnmarshalJSON(data []byte) error {
	i.JSON = append(json.RawMessage{}, data...)
	return json.Unmarshal(data, &i.Value)
}

// Stream describes a stream.
type Stream struct {
	Name                                  Name
	Length, Groups, Delayed, Lag, Pending int64
	Bytes                                 uint64
	LastID                                Name `json:"last_id"`
}

// Group describes a consumer group.
type Group struct {
	Name, Cursor            Name
	Lag, Pending, Consumers int64
	GivenUp                 int64 `json:"given_up"`
	OldestPendingMS         int64 `json:"oldest_pending_ms"`
	// Members is set only by [Client.Group].
	Members []Member
}

// Member describes a consumer.
type Member struct {
	Name, Protocol Name
	Connected      bool
	Pending        int64
	IdleMS         int64 `json:"idle_ms"`
}

// Pending describes an entry that was delivered and is not acknowledged.
type Pending struct {
	ID, Consumer Name
	IdleMS       int64 `json:"idle_ms"`
	Deliveries   int64
}

// Streams yields the streams that match a pattern, or all of them for "".
func (c *Client) Streams(ctx context.Context, pattern string) iter.Seq2[Item[Stream], error] {
	return pages[Stream](ctx, c, streamPath(), url.Values{"match": {pattern}, "limit": {pageSize}}, "streams", "after")
}

// Groups yields a stream's groups.
func (c *Client) Groups(ctx context.Context, stream string) iter.Seq2[Item[Group], error] {
	return pages[Group](ctx, c, streamPath(stream, "groups"), url.Values{}, "groups", "after")
}

// Group describes one group, with its members.
func (c *Client) Group(ctx context.Context, stream, group string) (g Item[Group], err error) {
	err = c.call(ctx, streamPath(stream, "groups", group), nil, nil, &g)
	return g, err
}

// Pending yields a group's pending entries, or those of one consumer.
func (c *Client) Pending(ctx context.Context, stream, group, consumer string) iter.Seq2[Item[Pending], error] {
	return pages[Pending](ctx, c, streamPath(stream, "groups", group, "pending"), url.Values{"consumer": {consumer}, "count": {pageSize}}, "pending", "start")
}

// pages yields the items of a paged reply. list is the key of the items, and from is the parameter that takes a
// page's "next". It stops after it yields an error.
func pages[T any](ctx context.Context, c *Client, path string, query url.Values, list, from string) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		for {
			var page map[string]json.RawMessage
			var items []Item[T]
			var next Name
			err := c.call(ctx, path, query, nil, &page)
			if err == nil && (json.Unmarshal(page[list], &items) != nil || page["next"] != nil && json.Unmarshal(page["next"], &next) != nil) {
				err = c.notWeir(200)
			}
			if err != nil {
				yield(Item[T]{}, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			query.Set(from, string(next))
		}
	}
}
