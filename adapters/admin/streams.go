package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/glob"
)

// maxPatternBytes bounds the time that matching a name can take.
const maxPatternBytes = 1024

type streamView struct {
	Name          name `json:"name"`
	*streamCounts      // nil without Describe
}

type streamCounts struct {
	Length       int64  `json:"length"`
	Bytes        int64  `json:"bytes"`
	EntriesAdded int64  `json:"entries_added"`
	LastID       string `json:"last_id"`
	Groups       int    `json:"groups"`
	Delayed      int64  `json:"delayed"`
	Lag          int64  `json:"lag"`
	Pending      int    `json:"pending"`
}

// count describes the streams that exist and that the user may describe.
func (s *walker) count(streams []string) (map[string]*streamCounts, error) {
	counts := make(map[string]*streamCounts, len(streams))
	err := s.walk(streams, func(_ *broker.Tx, stream string, info core.StreamInfo) {
		counts[stream] = &streamCounts{
			Length: info.Len, Bytes: info.Bytes, EntriesAdded: info.EntriesAdded,
			LastID: info.LastID.String(), Groups: info.Groups, Delayed: info.Delayed,
		}
	}, func(tx *broker.Tx, stream, group string) error {
		g, err := tx.Group(stream, group)
		counts[stream].Lag += g.Lag
		counts[stream].Pending += g.Pending
		return err
	})
	return counts, err
}

var streamOrders = map[string]func(a, b streamView) int{
	"name":    func(a, b streamView) int { return compareNames(a.Name, b.Name) },
	"length":  by(func(s streamView) int64 { return s.counts().Length }),
	"bytes":   by(func(s streamView) int64 { return s.counts().Bytes }),
	"groups":  by(func(s streamView) int { return s.counts().Groups }),
	"lag":     by(func(s streamView) int64 { return s.counts().Lag }),
	"pending": by(func(s streamView) int { return s.counts().Pending }),
}

func (s streamView) counts() *streamCounts { return cmp.Or(s.streamCounts, &noCounts) }

var noCounts streamCounts

// listStreams pages by "after" in the order of the names' bytes, or by "offset" if there is a "sort".
func (r *request) listStreams() (any, error) {
	wanted, page, order := r.wantedStreams(), readOrder(r, streamOrders, "name"), r.text("sort")
	if order == "" && (r.has("offset") || r.has("desc")) || order != "" && r.query.Has("after") {
		r.fail(badRequest(`"offset" and "desc" need a "sort", and "after" does not go with one`))
	} else if order == "" {
		page.most, page.compare = page.most+1, by(func(s streamView) name { return s.Name })
	}
	if r.invalid != nil {
		return nil, r.invalid
	}
	s := r.walker()
	err := s.scan(func(streams []string) (err error) {
		streams = slices.DeleteFunc(streams, func(stream string) bool { return !wanted(stream) })
		var counts map[string]*streamCounts
		if order != "" && order != "name" {
			counts, err = s.count(streams)
		}
		for _, stream := range streams {
			page.add(streamView{name(stream), counts[stream]})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var streams []string
	for _, row := range page.rows() {
		streams = append(streams, string(row.Name))
	}
	answer := object{"total": page.total}
	if order == "" {
		streams, answer = paginate(streams, page.most-1)
	}
	counts, err := s.count(streams)
	views := []streamView{}
	for _, stream := range streams {
		if counts[stream] != nil || !r.user.Has(broker.Describe, stream) {
			views = append(views, streamView{name(stream), counts[stream]})
		}
	}
	answer["streams"] = views
	return answer, cmp.Or(err, s.finish())
}

// wantedStreams reads the arguments that pick streams by name.
func (r *request) wantedStreams() func(stream string) bool {
	pattern, contains, fold := cmp.Or(r.text("match"), "*"), r.contains(), func(text string) string { return text }
	if len(pattern) > maxPatternBytes {
		r.fail(tooLarge(`"match" may have %d bytes`, maxPatternBytes))
	} else if r.flag("ignore_case") {
		pattern, fold = strings.ToLower(pattern), strings.ToLower
	}
	after, fromStart := r.text("after"), !r.query.Has("after")
	return func(stream string) bool {
		return (fromStart || stream > after) && contains(stream) && glob.Match(pattern, fold(stream))
	}
}

// paginate cuts sorted names at a limit. The answer has "next" if there are more.
func paginate(sorted []string, limit int) (page []string, answer object) {
	if len(sorted) <= limit {
		return sorted, object{}
	}
	return sorted[:limit], object{"next": name(sorted[limit-1])}
}

func (r *request) describeStream() (any, error) {
	s := r.walker()
	counts, err := s.count([]string{r.stream})
	if err = cmp.Or(err, s.finish()); err != nil {
		return nil, err
	} else if counts[r.stream] == nil {
		return nil, cmp.Or(r.do(func(tx *broker.Tx) error {
			_, err := tx.Stream(r.stream) // it says so if the name is a value's
			return err
		}), core.ErrNoStream)
	}
	answer := struct {
		streamView
		FirstID   *string  `json:"first_id"`
		Subjects  []name   `json:"subjects"`
		Retention object   `json:"retention"`
		Number    uint64   `json:"number"`
		Rights    []string `json:"rights"`
	}{streamView: streamView{name(r.stream), counts[r.stream]}}
	for _, right := range []broker.Right{broker.Read, broker.Consume, broker.Write, broker.Manage} {
		if r.user.Has(right, r.stream) {
			answer.Rights = append(answer.Rights, right.String())
		}
	}
	return &answer, r.do(func(tx *broker.Tx) error {
		info, err := tx.Stream(r.stream)
		if err != nil {
			return err
		}
		first, found, err := tx.Unchecked().At(r.stream, info.FirstOrdinal) // the ID alone needs only Describe
		if found {
			answer.FirstID = new(first.ID.String())
		}
		kept, _ := tx.Retention(r.stream)
		answer.Number = info.Number
		answer.Subjects, answer.Retention = names(tx.Subjects(r.stream)), show(settings.Retention, kept)
		return err
	})
}
