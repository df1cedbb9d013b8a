package admin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

type groupView struct {
	Name            name         `json:"name"`
	Cursor          string       `json:"cursor"`
	Lag             int64        `json:"lag"`
	Held            int64        `json:"held"`
	Pending         int          `json:"pending"`
	Due             int          `json:"due"`
	Waiting         int          `json:"waiting"`
	GivenUp         int          `json:"given_up"`
	Abandoned       int64        `json:"abandoned"`
	TrimmedUnread   int64        `json:"trimmed_unread"`
	Consumers       int          `json:"consumers"`
	OldestPendingMs int64        `json:"oldest_pending_ms"`
	Policy          object       `json:"policy"`
	Filter          []name       `json:"filter"`
	Members         []memberView `json:"members,omitzero"`
}

func viewGroup(tx *broker.Tx, stream, group string) (groupView, error) {
	g, err := tx.Group(stream, group)
	policy, _ := tx.Policy(stream, group) // these fail only if that did
	filter, _ := tx.Filter(stream, group)
	return groupView{
		name(group), g.Cursor.String(), g.Lag, g.Held, g.Pending, g.Due, g.Waiting, g.GivenUp, g.Abandoned, g.TrimmedUnread, g.Consumers,
		oldestPending(g, tx.Now()), show(settings.Policy, policy), names(filter), nil,
	}, err
}

// oldestPending counts from the time in the entry's ID, so that a redelivery does not hide its age.
func oldestPending(g core.GroupInfo, now int64) (ms int64) {
	if g.Pending == 0 || g.FirstPending.Ms > uint64(now) {
		return 0
	}
	return now - int64(g.FirstPending.Ms)
}

func (r *request) listGroups() (any, error) {
	limit := r.count("limit", defaultLimit)
	groups, err := call(r, func(tx *broker.Tx) ([]string, error) { return tx.GroupNames(r.stream) })
	if r.query.Has("after") {
		i, _ := slices.BinarySearch(groups, r.text("after")+"\x00")
		groups = groups[i:]
	}
	page, answer := paginate(groups, limit)
	s, views := r.walker(), []groupView{}
	for chunk := range slices.Chunk(page, perTurn/4) {
		stopped := s.turn(func(tx *broker.Tx) {
			for _, group := range chunk {
				view, failure := viewGroup(tx, r.stream, group)
				err = cmp.Or(err, unlessGone(failure))
				if failure == nil {
					views = append(views, view)
				}
			}
		})
		if stopped != nil {
			return nil, stopped
		}
	}
	answer["groups"] = views
	return answer, cmp.Or(err, s.finish())
}

func (r *request) describeGroup() (any, error) {
	var view groupView
	return &view, r.do(func(tx *broker.Tx) (err error) {
		view, err = viewGroup(tx, r.stream, r.group)
		if err == nil {
			view.Members, err = r.members(tx)
		}
		return err
	})
}

func (r *request) createGroup() (any, error) {
	start := cmp.Or(r.text("start"), "beginning")
	if r.invalid != nil || start != "beginning" && start != "end" {
		return nil, badRequest(`"start" must be "beginning" or "end"`)
	}
	err := r.do(func(tx *broker.Tx) error {
		return tx.CreateGroup(r.stream, r.group, core.GroupOptions{Start: core.Position{End: start == "end"}, MakeStream: true})
	})
	if errors.Is(err, core.ErrGroupExists) {
		return object{"created": false}, nil
	}
	return object{"created": true}, err
}

func (r *request) deleteGroup() (any, error) {
	return object{}, r.do(func(tx *broker.Tx) error { return tx.DestroyGroup(r.stream, r.group) })
}

type pendingView struct {
	ID         string `json:"id"`
	Consumer   name   `json:"consumer"`
	IdleMs     int64  `json:"idle_ms"`
	Deliveries int64  `json:"deliveries"`
}

func (r *request) listPending() (any, error) {
	count := r.count("count", defaultCount)
	opts := core.PendingOptions{Count: int64(count) + 1}
	opts.Start, opts.End = r.span()
	if r.has("consumer") {
		opts.Consumer = new(r.text("consumer"))
	}
	var entries []core.PendingEntry
	var now int64
	err := r.do(func(tx *broker.Tx) (err error) {
		entries, err = tx.Pending(r.stream, r.group, opts)
		now = tx.Now()
		return err
	})
	views, answer := []pendingView{}, object{}
	for i, e := range entries {
		view := pendingView{ID: e.ID.String(), Deliveries: e.Deliveries}
		if i == count {
			answer["next"] = view.ID
			break
		} else if !e.Released {
			view.Consumer, view.IdleMs = name(e.Consumer), max(now-e.DeliveredAt, 0)
		}
		views = append(views, view)
	}
	answer["pending"] = views
	return answer, err
}
