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

// count describes those of the streams that exist.
func (s *survey) count(streams []string) (map[string]*streamCounts, error) {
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
	s, first := survey{request: r}, best[string]{most: limit + 1, compare: strings.Compare}
	fromStart := !r.query.Has("after")
	err := s.scan(func(streams []string) error {
		for _, stream := range streams {
			if (fromStart || stream > after) && glob.Match(pattern, stream) && r.user.Has(broker.List, stream) {
				first.add(stream)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	page, answer := paginate(first.sorted(), limit)
	hidden := func(stream string) bool { return !r.user.Has(broker.Describe, stream) }
	counts, err := s.count(slices.DeleteFunc(slices.Clone(page), hidden))
	if err != nil {
		return nil, err
	}
	views := []streamView{}
	for _, stream := range page {
		if counts[stream] != nil || hidden(stream) {
			views = append(views, streamView{name(stream), counts[stream]})
		}
	}
	answer["streams"] = views
	return answer, s.finish()
}

// paginate cuts sorted names at a limit, and starts an answer that says where to go on.
func paginate(sorted []string, limit int) (page []string, answer object) {
	if len(sorted) <= limit {
		return sorted, object{}
	}
	return sorted[:limit], object{"next": name(sorted[limit-1])}
}

func (r *request) describeStream() (any, error) {
	s := survey{request: r}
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
		info, _ := tx.Stream(r.stream) // At meets the same error
		first, found, err := tx.At(r.stream, info.FirstOrdinal)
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
