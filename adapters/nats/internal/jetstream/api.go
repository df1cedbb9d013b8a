package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const maxRequestSize = 1 << 20

// APILevel is that of nats-server 2.11, which added TTLs for messages and pausing consumers. Clients refuse to ask for
// those below it. Later levels announce batches, counters and schedules, which Weir lacks.
const APILevel = 1

// endpoint is one kind of API request.
type endpoint struct {
	path     string // after "$JS.API."
	response string // the middle of its reply's type
	// names is how many names must follow the path: first a stream's, then a consumer's.
	names int
	// right is the least right to the stream that the request needs. It is checked first, so that no other error
	// reveals anything to a user who lacks it.
	right   broker.Right
	failure errorKind // for the errors that have no kind of their own
	serve   func(*request) (any, error)
}

var endpoints = []endpoint{
	{"INFO", "account_info", 0, broker.List, badRequest, (*request).accountInfo},
	{"STREAM.CREATE", "stream_create", 1, broker.Describe, badStream, (*request).createStream},
	{"STREAM.UPDATE", "stream_update", 1, broker.Describe, badStream, (*request).updateStream},
	{"STREAM.INFO", "stream_info", 1, broker.Describe, badRequest, (*request).streamInfo},
	{"STREAM.DELETE", "stream_delete", 1, broker.Manage, badRequest, (*request).deleteStream},
	{"STREAM.PURGE", "stream_purge", 1, broker.List, notPurged, (*request).purge},
	{"STREAM.LIST", "stream_list", 0, broker.List, badRequest, (*request).listStreams},
	{"STREAM.NAMES", "stream_names", 0, broker.List, badRequest, (*request).nameStreams},
	{"STREAM.MSG.GET", "stream_msg_get", 1, broker.Read, badRequest, (*request).getMessage},
	{"STREAM.MSG.DELETE", "stream_msg_delete", 1, broker.Manage, notDeleted, (*request).deleteMessage},
	{"CONSUMER.CREATE", "consumer_create", 1, broker.Describe, badConsumer, (*request).putConsumer},
	{"CONSUMER.DURABLE.CREATE", "consumer_create", 2, broker.Describe, badConsumer, (*request).putConsumer},
	{"CONSUMER.INFO", "consumer_info", 2, broker.Describe, badRequest, (*request).consumerInfo},
	{"CONSUMER.DELETE", "consumer_delete", 2, broker.Describe, badRequest, (*request).deleteConsumer},
	{"CONSUMER.PAUSE", "consumer_pause", 2, broker.Describe, badRequest, (*request).pauseConsumer},
	{"CONSUMER.RESET", "consumer_reset", 2, broker.Describe, badReset, (*request).resetConsumer},
	{"CONSUMER.LIST", "consumer_list", 1, broker.Describe, badRequest, (*request).listConsumers},
	{"CONSUMER.NAMES", "consumer_names", 1, broker.Describe, badRequest, (*request).nameConsumers},
}

// request is an API request that is being served.
type request struct {
	js   *JetStream
	ctx  context.Context
	b    *broker.Broker // acts for user
	user *broker.User
	// The tokens after the endpoint's path, as the client sent them. filter is everything after the two names.
	streamName, consumerName, filter string
	stream                           string // streamName, unescaped
	body                             []byte
	commit                           broker.Commit    // what the answer depends on
	afterAnswer                      func(*broker.Tx) // runs once the answer is queued, or is nil
}

// Requests returns the paths of the requests that Request serves.
func Requests() (paths []string) {
	for _, e := range endpoints {
		paths = append(paths, e.path)
	}
	return paths
}

// IsRequest reports whether a subject is for Request. Pulls and direct gets are not: they run in their client's Tx.
func IsRequest(subject string) bool {
	return strings.HasPrefix(subject, apiPrefix) && !strings.HasPrefix(subject, nextPrefix) && !IsDirectGet(subject)
}

// Request answers an API request from the client that b acts for, and returns the Commit that its effects depend on. It may run
// many transactions, so it must be called outside a Tx.
func (js *JetStream) Request(ctx context.Context, b *broker.Broker, inbox Inbox, subject string, body []byte) broker.Commit {
	r := &request{js: js, ctx: ctx, b: b, user: inbox.User, body: body}
	path := strings.Clone(strings.TrimPrefix(subject, apiPrefix))
	answer := Message{Subject: inbox.Subject, Payload: r.answer(path)}
	if (inbox.Subject != "" || r.afterAnswer != nil) && b.Wait(context.WithoutCancel(ctx), r.commit) == nil {
		_, _ = r.b.Submit(func(tx *broker.Tx) { // a stopped broker answers nobody
			if inbox.Subject != "" {
				js.inboxes.Send(tx, inbox, answer)
			}
			if r.afterAnswer != nil {
				r.afterAnswer(tx)
			}
		})
	}
	return r.commit
}

func (r *request) answer(path string) []byte {
	for _, e := range endpoints {
		rest, ok := strings.CutPrefix(path+".", e.path+".")
		if !ok {
			continue
		}
		r.streamName, rest, _ = strings.Cut(rest, ".")
		r.consumerName, rest, _ = strings.Cut(rest, ".")
		r.stream, r.filter = protocol.UnescapeName(r.streamName), strings.TrimSuffix(rest, ".")
		var result any
		err := r.check(&e)
		if err == nil {
			result, err = e.serve(r)
		}
		if err != nil {
			result = failure{e.failure.of(err)}
		}
		return typed(e.response, result)
	}
	return typed("error", failure{badRequest.unsupported("the request " + apiPrefix + path)})
}

func (r *request) check(e *endpoint) error {
	switch {
	case e.names > 0 && r.streamName == "" || e.names > 1 && r.consumerName == "" || strings.ContainsAny(r.streamName+r.consumerName, "*>"):
		return badRequest.with("the subject lacks a name, or has a wildcard in one")
	case len(r.body) > maxRequestSize:
		return badRequest.with("a request may have %d bytes", maxRequestSize)
	case e.names > 0:
		return r.user.May(e.right, r.stream)
	}
	return r.user.MayEnter()
}

type failure struct {
	Error *apiError `json:"error"`
}

type success struct {
	Success bool `json:"success"`
}

// typed returns result as a JSON object whose first key is "type". result must have at least one key.
func typed(response string, result any) []byte {
	text, _ := json.Marshal(result) // plain values cannot fail
	return append([]byte(`{"type":"io.nats.jetstream.api.v1.`+response+`_response",`), text[1:]...)
}

// do runs a Tx that acts for the request's user. The answer waits until what the Tx changed and read is durable.
func (r *request) do(fn func(*broker.Tx) error) (result error) {
	commit, err := r.b.Submit(func(tx *broker.Tx) {
		err := fn(tx)
		result = cmp.Or(tx.Denied(), err)
	})
	r.commit = max(r.commit, commit)
	return cmp.Or(err, result)
}

// page is a part of a list.
type page struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// The sizes of a page of names, and of a page of descriptions.
const (
	namesAtOnce = 1024
	infosAtOnce = 256
)

func pageOf[T any](all []T, offset, limit int) (page, []T) {
	offset = min(max(offset, 0), len(all))
	return page{len(all), offset, limit}, append([]T{}, all[offset:min(offset+limit, len(all))]...)
}

func (r *request) accountInfo() (any, error) {
	names, err := r.allStreams()
	var bytes, consumers int64
	for chunk := range slices.Chunk(r.having(broker.Describe, names), namesAtOnce) {
		err = cmp.Or(err, r.do(func(tx *broker.Tx) error {
			for _, name := range chunk {
				info, _ := tx.Stream(name) // a stream that has gone counts as empty
				bytes += info.Bytes
				consumers += int64(len(r.js.consumerNames(tx, name)))
			}
			return nil
		}))
	}
	account := map[string]any{
		"memory": 0, "storage": bytes, "streams": len(names), "consumers": consumers, "api": map[string]int{"level": APILevel},
		"limits": map[string]int{
			"max_memory": -1, "max_storage": -1, "max_streams": -1, "max_consumers": -1, "max_ack_pending": -1,
			"memory_max_stream_bytes": -1, "storage_max_stream_bytes": -1,
		},
	}
	if r.js.domain != "" {
		account["domain"] = r.js.domain
	}
	return account, err
}
