package admin

import (
	"cmp"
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
	err := s.walk(streams, func(stream string, info core.StreamInfo) {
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

func (r *request) listStreams() (any, error) {
	pattern, after, limit := cmp.Or(r.text("match"), "*"), r.text("after"), r.count("limit", defaultLimit)
	if len(pattern) > maxPatternBytes {
		r.fail(tooLarge(`"match" may have %d bytes`, maxPatternBytes))
	}
	if r.invalid != nil {
		return nil, r.invalid
	}
	s, first := r.walker(), top[string]{most: limit + 1, compare: strings.Compare}
	fromStart := !r.query.Has("after")
	err := s.scan(func(streams []string) error {
		for _, stream := range streams {
			if (fromStart || stream > after) && glob.Match(pattern, stream) {
				first.add(stream)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	page, answer := paginate(first.sorted(), limit)
	counts, err := s.count(page)
	if err != nil {
		return nil, err
	}
	views := []streamView{}
	for _, stream := range page {
		if counts[stream] != nil || !r.user.Has(broker.Describe, stream) {
			views = append(views, streamView{name(stream), counts[stream]})
		}
	}
	answer["streams"] = views
	return answer, s.finish()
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
		return nil, core.ErrNoStream
	}
	answer := struct {
		streamView
		FirstID   *string `json:"first_id"`
		Subjects  []name  `json:"subjects"`
		Retention object  `json:"retention"`
	}{streamView: streamView{name(r.stream), counts[r.stream]}}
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
		answer.Subjects, answer.Retention = names(tx.Subjects(r.stream)), show(settings.Retention, kept)
		return err
	})
}

func (r *request) deleteStream() (any, error) {
	return object{}, r.do(func(tx *broker.Tx) error {
		if !tx.DeleteStream(r.stream) {
			return core.ErrNoStream
		}
		return nil
	})
}
