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

// groupKey is a target, with the group name and filter of a subscription that reads it.
type groupKey struct {
	group, filter string
	target        target
}

// targetFor returns the consumer group that a subscription reads at a QoS, if any. At QoS 0 it reads none,
// because the client would never acknowledge an entry.
func (a *attachment) targetFor(tx *broker.Tx, sub *subscription, qos byte) (target, error) {
	if sub.group == "" {
		return target{}, nil
	}
	t, err := targetOf(tx.Unchecked(), sub.group, sub.filter)
	if qos == 0 {
		if t.exists() {
			a.state.log.warnLimited("a shared subscription at QoS 0 gets only live messages: subscribe at QoS 1 (mosquitto_sub -q 1) to join the group and get its entries",
				"id", clip(a.session.id), "filter", clip(sub.given), "stream", t.stream, "group", clip(t.group))
		}
		return target{}, nil
	} else if err != nil && !tx.User().IsAdmin() {
		err = errSeveralStreams // without the streams' names
	}
	return t, err
}

// targetOf looks at all streams, whatever the user's rights, so that a filter means the same for every user.
func targetOf(tx *core.Tx, group, filter string) (target, error) {
	if isReserved(filter) {
		return target{}, nil // an entry could pass for one of Weir's figures
	}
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

// covered reports whether the filters together match every subject that inner matches. They must come from ToFilters.
func covered(inner string, filters []string) bool {
	byOne := func(inner string) bool {
		return slices.ContainsFunc(filters, func(outer string) bool { return subject.Covers(outer, inner) })
	}
	stem, open := strings.CutSuffix(inner, ">")
	return byOne(inner) || open && byOne(stem+"*") && byOne(stem+"*.>")
}

// makeGroup creates the target's group at start, unless it exists. A stream that drops acknowledged entries holds
// only work to be done, so there the group starts at the beginning. A filtered group copies its position and policy
// from the group for the whole stream, if there is one.
//
// The right to consume is enough. The user chooses neither the policy nor any filter but that in the group's name.
func (k groupKey) makeGroup(tx *broker.Tx, start core.Position) error {
	t := k.target
	err := tx.May(broker.Consume, t.stream)
	if err == nil && tx.CheckGroup(t.stream, t.group) != nil {
		if retention, _ := tx.Retention(t.stream); retention.DropAcked {
			start = core.Position{}
		}
		whole, missing := tx.Group(t.stream, k.group)
		if missing == nil {
			start = core.Position{After: whole.Cursor}
			if whole.Pending > 0 {
				start.After, _ = whole.FirstPending.Previous()
			}
		}
		err = tx.CreateGroup(t.stream, t.group, core.GroupOptions{Start: start, MakeStream: true})
		if err == nil && missing == nil {
			policy, _ := tx.Policy(t.stream, k.group)
			err = tx.Unchecked().SetPolicy(t.stream, t.group, policy)
		}
	}
	if err == nil && t.filtered {
		err = tx.Unchecked().SetFilter(t.stream, t.group, mqtttopic.ToFilters(k.filter))
	}
	return err
}
