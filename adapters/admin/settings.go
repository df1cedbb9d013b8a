package admin

import (
	"cmp"
	"strings"

	"github.com/weirmq/weir/broker"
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

// changes returns the body's values as package settings reads them.
func (a *arguments) changes() map[string]string {
	texts := map[string]string{}
	for key, value := range a.body {
		if key != "backoff" || value[0] != '[' {
			texts[key] = a.scalar(key, value)
			continue
		}
		items, err := parseArray(key, value, core.MaxBackoffSteps)
		a.fail(err)
		steps := make([]string, len(items))
		for i, item := range items {
			steps[i] = a.scalar(key, item)
		}
		texts[key] = strings.Join(steps, ",")
	}
	return texts
}

// patch applies the body to what load returns, and answers with all the settings under a key.
func patch[T any](r *request, key string, table settings.Table[T], load func(*broker.Tx) (T, error), store func(*broker.Tx, T) error) (any, error) {
	changes, answer := r.changes(), object{}
	return answer, r.do(func(tx *broker.Tx) error {
		next, err := load(tx)
		for _, k := range table {
			if text, given := changes[k.Name]; given {
				if invalid := table.Set(&next, k.Name, text); invalid != nil {
					err = cmp.Or(err, badRequest("%v", invalid))
				}
			}
		}
		answer[key] = show(table, next)
		if err != nil || len(changes) == 0 {
			return err
		}
		return store(tx, next)
	})
}

func (r *request) setRetention() (any, error) {
	load := func(tx *broker.Tx) (core.Retention, error) { return tx.Retention(r.stream) }
	return patch(r, "retention", settings.Retention, load, func(tx *broker.Tx, next core.Retention) error {
		return tx.SetRetention(r.stream, next)
	})
}

func (r *request) setPolicy() (any, error) {
	load := func(tx *broker.Tx) (core.Policy, error) { return tx.Policy(r.stream, r.group) }
	return patch(r, "policy", settings.Policy, load, func(tx *broker.Tx, next core.Policy) error {
		return tx.SetPolicy(r.stream, r.group, next)
	})
}
