package adminclient

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
)

// pageSize is how many items to ask for at once.
const pageSize = "1000"

// Name is any bytes. It prints in a form that is safe to show.
type Name string

func (n Name) String() string { return terminal.Word(string(n)) }

// MarshalJSON gives a string, or {"b64":"..."} for bytes that are not UTF-8.
func (n Name) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(map[string][]byte{"b64": []byte(n)})
}

// UnmarshalJSON takes a string, or {"b64":"..."}.
func (n *Name) UnmarshalJSON(data []byte) error {
	if data[0] == '"' && bytes.IndexByte(data, '\\') < 0 {
		*n = Name(data[1 : len(data)-1])
		return nil
	} else if data[0] != '{' {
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

// Settings is a retention or a policy, by key.
type Settings map[string]json.RawMessage

// Group describes a consumer group.
type Group struct {
	Stream, Name, Cursor    Name
	Paused                  bool
	BacklogAgeMS            *int64 `json:"backlog_age_ms"`
	Filter                  []Name
	Policy                  Settings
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
	return pages[Stream](ctx, c, streamPath(), queryOf("match", pattern, "limit", pageSize), "after")
}

// Stream describes one stream.
func (c *Client) Stream(ctx context.Context, stream string) (s Stream, err error) {
	err = c.call(ctx, streamPath(stream), nil, nil, &s)
	return s, err
}

// AllGroups yields the groups of every stream, the furthest behind first. The order can change between two pages, so
// a group that comes again is left out.
func (c *Client) AllGroups(ctx context.Context) iter.Seq2[Item[Group], error] {
	const largestPage = 10_000
	return func(yield func(Item[Group], error) bool) {
		seen := map[[2]Name]bool{}
		for offset, total := 0, 1; offset < total; offset += largestPage {
			var page struct {
				Groups []Item[Group]
				Total  int
			}
			if err := c.call(ctx, "/groups", queryOf("offset", strconv.Itoa(offset), "limit", strconv.Itoa(largestPage)), nil, &page); err != nil {
				yield(Item[Group]{}, err)
				return
			}
			total = page.Total
			for _, item := range page.Groups {
				key := [2]Name{item.Value.Stream, item.Value.Name}
				if !seen[key] && !yield(item, nil) {
					return
				}
				seen[key] = true
			}
		}
	}
}

// Groups yields a stream's groups.
func (c *Client) Groups(ctx context.Context, stream string) iter.Seq2[Item[Group], error] {
	return pages[Group](ctx, c, streamPath(stream, "groups"), url.Values{}, "after")
}

// Group describes one group, with its members.
func (c *Client) Group(ctx context.Context, stream, group string) (g Item[Group], err error) {
	err = c.call(ctx, streamPath(stream, "groups", group), nil, nil, &g)
	return g, err
}

// Pending yields a group's pending entries, or those of one consumer, from one position to another. Each may be empty.
func (c *Client) Pending(ctx context.Context, stream, group, consumer, start, end string) iter.Seq2[Item[Pending], error] {
	query := queryOf("consumer", consumer, "start", start, "end", end, "count", pageSize)
	return pages[Pending](ctx, c, streamPath(stream, "groups", group, "pending"), query, "start")
}

// Entries yields the entries from one position to another, both included.
func (c *Client) Entries(ctx context.Context, stream, start, end string) iter.Seq2[Item[Event], error] {
	return pages[Event](ctx, c, streamPath(stream, "entries"), queryOf("start", start, "end", end, "count", pageSize), "start")
}

// LastID returns the ID of the last entry at or before a position, or 0-0 if there is none.
func (c *Client) LastID(ctx context.Context, stream, position string) (core.ID, error) {
	var page struct{ Entries []struct{ ID string } }
	err := c.call(ctx, streamPath(stream, "entries"), queryOf("end", position, "reverse", "true", "count", "1"), nil, &page)
	if len(page.Entries) == 0 {
		return core.ID{}, err
	}
	return core.ParseID(page.Entries[0].ID)
}

// pages yields the items of a paged reply. from is the parameter that takes a page's "next". It stops after it yields
// an error.
func pages[T any](ctx context.Context, c *Client, path string, query url.Values, from string) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		for {
			var page struct {
				Streams, Groups, Pending, Entries []Item[T] // a reply has one of these
				Next                              Name
			}
			err := c.call(ctx, path, query, nil, &page)
			if err == nil && page.Streams == nil && page.Groups == nil && page.Pending == nil && page.Entries == nil {
				err = c.notWeir(200)
			}
			if err != nil {
				yield(Item[T]{}, err)
				return
			}
			for _, item := range slices.Concat(page.Streams, page.Groups, page.Pending, page.Entries) {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set(from, string(page.Next))
		}
	}
}
