package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/broker"
)

// readArguments accepts any Content-Type, since the guard has already refused other sites' forms.
func (r *request) readArguments(rt *route, counted *broker.RequestReader) (err error) {
	limit := maxBodyBytes
	if slices.Contains(rt.keys, "fields") {
		limit = maxPublishBytes(r.b.Config().Limits.MaxEntrySize)
	} else {
		defer counted.Release() // a tail or a read may last for long, and other clients' requests would wait for it
	}
	var body []byte
	if r.http.ContentLength <= int64(limit) {
		counted.From, counted.Declared = http.MaxBytesReader(r.w, r.http.Body, int64(limit)), int(r.http.ContentLength)
		body, err = io.ReadAll(counted)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.http.ContentLength > int64(limit) {
		return tooLarge("this request's body may have %d bytes", limit)
	} else if errors.Is(err, broker.ErrNoMemory) {
		return badRequest("the body did not arrive whole: %v", err)
	} else if err != nil {
		return badRequest("the body did not arrive whole")
	}

	body = bytes.TrimSpace(body)
	switch {
	case rt.method == http.MethodGet && len(body) > 0:
		return badRequest("a GET takes its arguments in the query, and no body")
	case rt.method == http.MethodGet && rt.keys != nil:
		r.query, err = parseQuery(r.http.URL.RawQuery, rt.keys)
	case rt.method != http.MethodGet && r.http.URL.RawQuery != "":
		return badRequest("a %s takes its arguments as a JSON body, and no query", rt.method)
	case len(body) > 0 && !json.Valid(body):
		return refuse(http.StatusBadRequest, codeBadJSON, "the body is not JSON: %v", json.Unmarshal(body, new(struct{})))
	case len(body) > 0:
		r.body, err = parseObject(body, rt.keys)
	}
	return err
}

func checkKey(key string, keys []string, repeated bool) error {
	switch {
	case len(keys) == 0:
		return badRequest("unknown key %.100q: expected none", key)
	case !slices.Contains(keys, key):
		return badRequest("unknown key %.100q: expected one of %s", key, strings.Join(keys, ", "))
	case repeated:
		return badRequest("the key %q is given twice", key)
	}
	return nil
}

func parseQuery(text string, keys []string) (url.Values, error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, badRequest("the query is malformed: %v", err)
	}
	for key, values := range query {
		if err := checkKey(key, keys, len(values) > 1); err != nil {
			return nil, err
		}
	}
	return query, nil
}

// parseObject takes well-formed JSON, and refuses unknown and repeated keys.
func parseObject(text json.RawMessage, keys []string) (map[string]json.RawMessage, error) {
	if text[0] != '{' {
		return nil, badRequest("expected a JSON object")
	}
	members := map[string]json.RawMessage{}
	for key, value := range jsonapi.Members(text) {
		if err := checkKey(string(key), keys, members[string(key)] != nil); err != nil {
			return nil, err
		}
		members[string(key)] = value
	}
	return members, nil
}

// parseArray takes well-formed JSON, or nil for a missing key.
func parseArray(key string, text json.RawMessage, most int) (items []json.RawMessage, _ error) {
	if text == nil || text[0] != '[' {
		return nil, badRequest("%q must be an array", key)
	}
	for item := range jsonapi.Items(text) {
		if len(items) == most {
			return nil, tooLarge("%q may have %d items", key, most)
		}
		items = append(items, item)
	}
	return items, nil
}
