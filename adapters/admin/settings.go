package admin

import (
	"strings"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

func keysOf[T any](table settings.Table[T]) (keys []string) {
	for _, k := range table {
		keys = append(keys, k.Name)
	}
	return keys
}

func show[T any](table settings.Table[T], of T) object {
	values := make(object, len(table))
	for _, k := range table {
		values[k.Name] = k.Get(&of)
		switch value := values[k.Name].(type) {
		case []int64:
			values[k.Name] = append([]int64{}, value...) // not null
		case string:
			values[k.Name] = name(value)
		}
	}
	return values
}

// applyKeys applies the body's keys of a table to into, and reports whether it has any.
func applyKeys[T any](r *request, table settings.Table[T], into *T) (some bool) {
	for _, k := range table {
		if value := r.body[k.Name]; value != nil {
			var text string
			some = true
			if k.Name == "backoff" && value[0] == '[' {
				text = strings.Join(r.list(k.Name, core.MaxBackoffSteps), ",")
			} else {
				text = r.scalar(k.Name, value)
			}
			if err := table.Set(into, k.Name, text); err != nil {
				r.fail(badRequest("%v", err))
			}
		}
	}
	return some
}

// list reads an array of scalars.
func (a *arguments) list(key string, most int) []string {
	items, err := parseArray(key, a.body[key], most)
	a.fail(err)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = a.scalar(key, item)
	}
	return texts
}

// filters reads an array of subject filters. It returns nil if the key is absent, and takes null for an empty array.
func (a *arguments) filters(key string) []string {
	switch string(a.body[key]) {
	case "":
		return nil
	case "null":
		return []string{}
	}
	return a.list(key, core.MaxFilters)
}
