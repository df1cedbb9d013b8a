package admin

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/fieldjson"
)

// arguments are a request's query or body. A method that finds a bad value sets invalid, which request.do then
// returns. Null and "" count as absent.
type arguments struct {
	query   url.Values
	body    map[string]json.RawMessage
	invalid error
}

func (a *arguments) fail(err error) { a.invalid = cmp.Or(a.invalid, err) }

func (a *arguments) has(key string) bool {
	value := string(a.body[key])
	return a.query.Get(key) != "" || value != "" && value != "null" && value != `""`
}

func (a *arguments) text(key string) string {
	if value := a.body[key]; value != nil {
		return a.scalar(key, value)
	}
	return a.query.Get(key)
}

func (a *arguments) required(key string) string {
	if !a.has(key) {
		a.fail(badRequest("%q is missing", key))
	}
	return a.text(key)
}

// scalar reads a string, number, boolean or {"b64":"..."} without altering a byte.
func (a *arguments) scalar(key string, value json.RawMessage) string {
	if string(value) == "null" {
		return ""
	}
	text, err := fieldjson.ParseScalar(value)
	if err != nil {
		a.fail(badRequest("%q: %v", key, err))
		return ""
	}
	return string(text)
}

func (a *arguments) count(key string, otherwise int) int {
	if !a.has(key) {
		return otherwise
	}
	n, err := strconv.Atoi(a.text(key))
	if err != nil || n < 1 || n > maxCount {
		a.fail(badRequest("%q must be a whole number from 1 to %d", key, maxCount))
		return otherwise
	}
	return n
}

func (a *arguments) flag(key string) bool {
	text := a.text(key)
	if text != "" && text != "true" && text != "false" {
		a.fail(badRequest("%q must be true or false", key))
	}
	return text == "true"
}

// duration returns milliseconds.
func (a *arguments) duration(key string) int64 {
	text := cmp.Or(a.text(key), "0")
	ms, err := settings.Duration(text)
	if err != nil {
		a.fail(badRequest("%q: %v, got %.100q", key, err, text))
	}
	return ms
}

func (a *arguments) id(key, text string) core.ID {
	id, err := core.ParseID(text)
	if err != nil {
		a.fail(badRequest(`%q: expected an ID such as "1700000000000-0", got %.100q`, key, text))
	}
	return id
}

func (a *arguments) ids() []core.ID {
	items, err := parseArray("ids", a.body["ids"], maxCount)
	a.fail(err)
	ids := make([]core.ID, len(items))
	for i, item := range items {
		var text string
		if json.Unmarshal(item, &text) != nil {
			a.fail(badRequest(`"ids": an ID is a string such as "1700000000000-0"`))
		}
		ids[i] = a.id("ids", text)
	}
	return ids
}
