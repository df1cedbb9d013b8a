package admin

import (
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

type deadLetterView struct {
	Name   name         `json:"name"`
	Length int64        `json:"length"`
	From   []sourceView `json:"from"`
}

type sourceView struct {
	Stream name `json:"stream"`
	Group  name `json:"group"`
}

// source is a group and its dead-letter stream.
type source struct{ target, stream, group string }

func (r *request) listDeadLetters() (any, error) {
	// A dead-letter stream is listed even if the user may not see the groups that fill it, so the walk has every right.
	s, sources := walker{b: r.service.b, ctx: r.ctx}, map[string]*top[source]{}
	targets := top[string]{most: maxCount, compare: cmp.Compare[string]}
	err := s.scan(func(streams []string) error {
		var found []source
		err := s.walk(streams, nil, func(tx *broker.Tx, stream, group string) error {
			policy, err := tx.Policy(stream, group)
			if policy.DeadLetter != "" {
				found = append(found, source{policy.DeadLetter, stream, group})
			}
			return err
		})
		for _, f := range found {
			if !r.user.Has(broker.Describe, f.target) {
				continue
			} else if sources[f.target] == nil {
				sources[f.target] = &top[source]{most: maxNested, compare: compareSources}
				targets.add(f.target)
			}
			if r.user.Has(broker.Describe, f.stream) {
				sources[f.target].add(f)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	page, views := targets.sorted(), []deadLetterView{}
	counts, err := s.count(page)
	for _, target := range page {
		view := deadLetterView{Name: name(target), From: []sourceView{}}
		if c := counts[target]; c != nil {
			view.Length = c.Length
		}
		for _, f := range sources[target].sorted() {
			view.From = append(view.From, sourceView{name(f.stream), name(f.group)})
		}
		views = append(views, view)
	}
	return object{"streams": views}, cmp.Or(err, s.finish())
}

func compareSources(a, b source) int {
	return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.group, b.group))
}

func (r *request) redrive() (any, error) {
	opts := core.RedriveOptions{Count: int64(r.count("count", maxCount))}
	opts.Start, opts.End = r.span()
	result, err := call(r, func(tx *broker.Tx) (core.Redriven, error) { return tx.Redrive(r.stream, opts) })
	answer := object{"count": result.Count, "skipped": result.Skipped}
	if result.Next != (core.ID{}) {
		answer["next"] = result.Next.String()
	}
	return answer, err
}
