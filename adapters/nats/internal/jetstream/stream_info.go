package jetstream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

const (
	// maxDetails is the most deleted sequence numbers in an answer, and also the most subjects.
	maxDetails = 100_000
	// maxSubjects is the most subjects that a request counts.
	maxSubjects = 1_000_000
)

type streamInfo struct {
	page
	Config  streamConfig `json:"config"`
	Created time.Time    `json:"created"`
	State   streamState  `json:"state"`
	Now     time.Time    `json:"ts"`

	lastID core.ID
}

type streamState struct {
	Messages    int64            `json:"messages"`
	Bytes       int64            `json:"bytes"`
	FirstSeq    uint64           `json:"first_seq"`
	FirstTime   time.Time        `json:"first_ts"`
	LastSeq     uint64           `json:"last_seq"`
	LastTime    time.Time        `json:"last_ts"`
	Consumers   int              `json:"consumer_count"`
	NumDeleted  int64            `json:"num_deleted,omitempty"`
	Deleted     []uint64         `json:"deleted,omitempty"`
	NumSubjects int              `json:"num_subjects,omitempty"`
	Subjects    map[string]int64 `json:"subjects,omitempty"`
}

func (r *request) describeStream(stream string) (*streamInfo, error) {
	d := new(streamInfo)
	return d, r.do(func(tx *broker.Tx) (err error) {
		s := &d.State
		info, _ := tx.Stream(stream)
		first, found, err := tx.Unchecked().At(stream, info.FirstOrdinal) // only its timestamp is shown
		if err != nil {
			return err
		} else if found {
			s.FirstTime = timeOf(first.ID)
		}
		info, _ = tx.Stream(stream) // At may have released the lock
		if info.NextOrdinal > 1 {
			s.FirstSeq, s.LastSeq, s.LastTime = info.FirstOrdinal, info.NextOrdinal-1, timeOf(info.LastID)
			s.NumDeleted = int64(info.NextOrdinal-info.FirstOrdinal) - info.Len
		}
		s.Messages, s.Bytes, s.Consumers = info.Len, info.Bytes, len(r.js.consumerNames(tx, stream))
		d.Created, d.Now, d.lastID = r.js.streamNote(tx, stream).Created, now(tx), info.LastID
		d.Config, err = r.js.streamConfig(tx, stream)
		return err
	})
}

func (r *request) streamInfo() (any, error) {
	var asked struct {
		Offset  int    `json:"offset"`
		Deleted bool   `json:"deleted_details"`
		Filter  string `json:"subjects_filter"`
	}
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	} else if err := subject.CheckFilter(cmp.Or(asked.Filter, ">")); err != nil {
		return nil, err
	} else if err := r.user.May(broker.Read, r.stream); err != nil && asked.Filter != "" {
		return nil, err
	}
	d, err := r.describeStream(r.stream)
	s := &d.State
	if err != nil || asked.Filter == "" && (!asked.Deleted || s.NumDeleted == 0) {
		return d, err
	}
	counts, next := map[string]int64{}, s.FirstSeq
	deletedUpTo := func(ordinal uint64) {
		for ; asked.Deleted && next < ordinal && len(s.Deleted) < maxDetails; next++ {
			s.Deleted = append(s.Deleted, next)
		}
		next = ordinal + 1
	}
	err = r.eachEntry(d.lastID, func(entry core.Entry) error {
		deletedUpTo(entry.Ordinal)
		if asked.Filter != "" {
			counts[protocol.SafeSubject(broker.SubjectOf(r.stream, entry))]++
		}
		if len(counts) > maxSubjects {
			return badRequest.with("the stream has more than %d subjects", maxSubjects)
		}
		return nil
	})
	deletedUpTo(s.LastSeq + 1)
	s.NumSubjects = len(counts)
	if asked.Filter != "" {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(name string) bool { return !subject.Match(asked.Filter, name) })
		d.page, names = pageOf(names, asked.Offset, maxDetails)
		s.Subjects = map[string]int64{}
		for _, name := range names {
			s.Subjects[name] = counts[name]
		}
	}
	return d, err
}

// eachEntry visits the entries of the request's stream up to an ID, outside the shard's lock. It checks no right,
// because Describe is enough to list the deleted sequence numbers.
func (r *request) eachEntry(through core.ID, visit func(core.Entry) error) error {
	var entries core.Entries
	err := r.do(func(tx *broker.Tx) (err error) {
		entries, err = tx.Unchecked().Range(r.stream, core.RangeOptions{End: through})
		return err
	})
	for entry, unreadable := range entries.All() {
		if err := cmp.Or(unreadable, context.Cause(r.ctx)); err != nil {
			return err
		} else if err := visit(entry); err != nil {
			return err
		}
	}
	return err
}
