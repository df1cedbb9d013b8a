package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

var errSeveralStreams = errors.New("a group reads one stream, and the filter touches several")

// target is the consumer group that a shared subscription joins. The zero value is none.
type target struct {
	stream, group string
	filtered      bool
}

func (t target) exists() bool { return t.group != "" }

// groupKey is a target with the group and filter of a subscription that leads to it.
type groupKey struct {
	group, filter string
	target        target
}

func targetOf(tx *broker.Tx, group, filter string) (target, error) {
	filters := mqtttopic.ToFilters(filter)
	switch streams := tx.Capturers(filters...); {
	case len(streams) > 1:
		return target{}, fmt.Errorf("%w, among them %.200q and %.200q", errSeveralStreams, streams[0], streams[1])
	case len(streams) == 0:
		// A stream that captures nothing has only its name for a subject.
		name := filters[len(filters)-1]
		if !strings.ContainsAny(name, "*>") && len(tx.Subjects(name)) == 0 && tx.CheckGroup(name, group) == nil {
			return target{stream: name, group: group}, nil
		}
		return target{}, nil
	case slices.ContainsFunc(tx.Subjects(streams[0]), func(captured string) bool { return !covered(captured, filters) }):
		return target{streams[0], group + "/" + filter, true}, nil
	default:
		return target{stream: streams[0], group: group}, nil
	}
}

// covered reports whether filters, as ToFilters gives them, match all that inner does.
func covered(inner string, filters []string) bool {
	byOne := func(inner string) bool {
		return slices.ContainsFunc(filters, func(outer string) bool { return subject.Covers(outer, inner) })
	}
	stem, open := strings.CutSuffix(inner, ">")
	return byOne(inner) || open && byOne(stem+"*") && byOne(stem+"*.>")
}

// makeGroup makes a share's group, at start, unless it is there. A stream that drops what is
// acknowledged holds only work to be done, so there it starts at the beginning. A filtered
// group takes its place and policy from the group of the whole stream, if there is one.
func (k groupKey) makeGroup(tx *broker.Tx, start core.Position) (err error) {
	t := k.target
	if tx.CheckGroup(t.stream, t.group) != nil {
		if retention, _ := tx.Retention(t.stream); retention.DropAcked {
			start = core.Position{}
		}
		whole, missing := tx.Group(t.stream, k.group)
		if missing == nil {
			if start = (core.Position{After: whole.Cursor}); whole.Pending > 0 {
				start.After, _ = whole.FirstPending.Previous()
			}
		}
		if err = tx.CreateGroup(t.stream, t.group, core.GroupOptions{Start: start, MakeStream: true}); err == nil && missing == nil {
			policy, _ := tx.Policy(t.stream, k.group)
			err = tx.SetPolicy(t.stream, t.group, policy)
		}
	}
	if err == nil && t.filtered {
		err = tx.SetFilter(t.stream, t.group, mqtttopic.ToFilters(k.filter))
	}
	return err
}
