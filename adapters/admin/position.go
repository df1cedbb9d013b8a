package admin

import (
	"math"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/quantity"
)

// position reads a place in the request's stream. Entries at or after it have IDs from lowest up, and entries at or
// before it have IDs up to highest. It may run a Tx, so it must not be called inside one.
func (r *request) position(key string) (lowest, highest core.ID) {
	text := strings.TrimSpace(r.text(key))
	switch id, notID := core.ParseID(text); {
	case notID == nil && strings.Contains(text, "-"):
		return id, id
	case notID == nil: // all of that millisecond
		return id, core.ID{Ms: id.Ms, Seq: math.MaxUint64}
	case text == "beginning":
		return lowest, highest
	}
	// An unescaped + in a query is a space.
	at, notTime := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "+", 1)))
	age, notAge := quantity.ParseDuration(text)
	if notTime != nil && notAge != nil && text != "end" {
		r.fail(badRequest(`%q: expected an ID such as "1700000000000-0", a time such as "2026-01-31T09:30:00Z", an age such as "5m", `+
			`"beginning" or "end", got %.100q`, key, text))
	}
	r.fail(r.do(func(tx *broker.Tx) (err error) {
		switch {
		case notTime == nil:
			lowest, highest, err = tx.IDsAt(r.stream, at.UnixMilli())
		case notAge == nil:
			lowest, highest, err = tx.IDsAt(r.stream, tx.Now()-age.Milliseconds())
		default:
			info, missing := tx.Stream(r.stream)
			lowest, _ = info.LastID.Next()
			highest, err = info.LastID, unlessGone(missing)
		}
		return err
	}))
	return lowest, highest
}

// between reads two positions, which are both included and may each be absent.
func (r *request) between(from, to string) (start, end core.ID) {
	if text := r.text(from); text != "" && text != "-" {
		start, _ = r.position(from)
	}
	if text := strings.TrimSpace(r.text(to)); text == "" || text == "+" {
		return start, core.MaxID()
	}
	_, end = r.position(to)
	return start, end
}

// span is between for the keys "start" and "end".
func (r *request) span() (start, end core.ID) { return r.between("start", "end") }
