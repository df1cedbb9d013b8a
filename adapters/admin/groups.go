package admin

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

type groupView struct {
	Stream          name         `json:"stream"`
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
	BacklogAgeMs    *int64       `json:"backlog_age_ms"`
	Paused          bool         `json:"paused"`
	PausedUntilMs   int64        `json:"paused_until_ms,omitempty"`
	Totals          object       `json:"totals"`
	Policy          object       `json:"policy"`
	Filter          []name       `json:"filter"`
	Members         []memberView `json:"members,omitzero"`
}

// groupRow is a group's figures. The ages are in milliseconds.
type groupRow struct {
	core.GroupInfo
	stream                 string
	totals                 core.GroupTotals
	pendingAge, backlogAge int64
	aged                   bool // backlogAge is known
}

func readGroup(tx *broker.Tx, stream, group string) (row groupRow, err error) {
	row.stream = stream
	if row.GroupInfo, err = tx.Group(stream, group); err != nil {
		return row, err
	}
	// These fail only for a damaged block, which must not hide the other figures.
	row.totals, _ = tx.GroupTotals(stream, group)
	row.pendingAge, _, _ = tx.PendingAge(stream, group)
	row.backlogAge, row.aged, _ = tx.BacklogAge(stream, group)
	return row, nil
}

func (g *groupRow) backlog() int64 { return g.Lag + int64(g.Pending) }

func viewGroup(tx *broker.Tx, stream, group string) (groupView, error) {
	g, err := readGroup(tx, stream, group)
	policy, _ := tx.Policy(stream, group) // these fail only if that did
	filter, _ := tx.Filter(stream, group)
	view := groupView{
		Stream: name(stream), Name: name(group), Cursor: g.Cursor.String(), Lag: g.Lag, Held: g.Held, Pending: g.Pending, Due: g.Due, Waiting: g.Waiting,
		GivenUp: g.GivenUp, Abandoned: g.Abandoned, TrimmedUnread: g.TrimmedUnread, Consumers: g.Consumers,
		Paused: g.Paused, OldestPendingMs: g.pendingAge, Totals: showTotals(g.totals), Policy: show(settings.Policy, policy), Filter: names(filter),
	}
	view.PausedUntilMs, _ = tx.ResumesAt(stream, group)
	if g.aged {
		view.BacklogAgeMs = &g.backlogAge
	}
	return view, err
}

func showTotals(t core.GroupTotals) object {
	return object{"delivered": t.Delivered, "acked": t.Acked, "redelivered": t.Redelivered, "dead_lettered": t.DeadLettered}
}

var groupOrders = map[string]func(a, b *groupRow) int{
	"behind": func(a, b *groupRow) int {
		return cmp.Or(cmp.Compare(b.backlog(), a.backlog()), cmp.Compare(b.backlogAge, a.backlogAge))
	},
	"name": func(a, b *groupRow) int {
		return cmp.Or(compareNames(name(a.stream), name(b.stream)), compareNames(name(a.Name), name(b.Name)))
	},
	"lag":       by(func(g *groupRow) int64 { return g.Lag }),
	"pending":   by(func(g *groupRow) int { return g.Pending }),
	"age":       by(func(g *groupRow) int64 { return g.backlogAge }),
	"consumers": by(func(g *groupRow) int { return g.Consumers }),
}

func (r *request) listAllGroups() (any, error) {
	s, page, wanted := r.walker(), readOrder(r, groupOrders, "behind"), r.contains()
	if r.invalid != nil {
		return nil, r.invalid
	}
	err := s.scan(func(streams []string) error {
		var rows []*groupRow
		err := s.walk(streams, nil, func(tx *broker.Tx, stream, group string) error {
			if !wanted(stream) && !wanted(group) {
				return nil
			}
			row, err := readGroup(tx, stream, group)
			if err == nil {
				rows = append(rows, &row)
			}
			return err
		})
		for _, row := range rows {
			page.add(row)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	rows := page.rows()
	views, err := s.viewGroups(len(rows), func(i int) (string, string) { return rows[i].stream, rows[i].Name })
	return object{"groups": views, "total": page.total}, err
}

// viewGroups describes n groups, whose names it gets from nth. It leaves out those that have gone.
func (s *walker) viewGroups(n int, nth func(int) (stream, group string)) (views []groupView, failure error) {
	views = []groupView{}
	for i := 0; i < n && failure == nil; {
		stopped := s.turn(func(tx *broker.Tx) {
			for end := min(i+perTurn/4, n); i < end; i++ {
				stream, group := nth(i)
				view, err := viewGroup(tx, stream, group)
				if failure = cmp.Or(failure, unlessGone(err)); err == nil {
					views = append(views, view)
				}
			}
		})
		if stopped != nil {
			return nil, stopped
		}
	}
	return views, cmp.Or(failure, s.finish())
}

func (r *request) listGroups() (any, error) {
	limit := r.count("limit", defaultLimit)
	groups, err := call(r, func(tx *broker.Tx) ([]string, error) { return tx.GroupNames(r.stream) })
	if r.query.Has("after") {
		i, _ := slices.BinarySearch(groups, r.text("after")+"\x00")
		groups = groups[i:]
	}
	page, answer := paginate(groups, limit)
	if err == nil {
		s := r.walker()
		answer["groups"], err = s.viewGroups(len(page), func(i int) (string, string) { return r.stream, page[i] })
	}
	return answer, err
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
