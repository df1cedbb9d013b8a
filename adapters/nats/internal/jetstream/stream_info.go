package jetstream

import (
	"cmp"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// maxDetails is the most deleted sequence numbers in an answer, and also the most subjects.
const maxDetails = 100_000

// maxSubjectBytes ends a page of long subjects early.
const maxSubjectBytes = 8 << 20

type streamInfo struct {
	page
	Config  streamConfig `json:"config"`
	Created time.Time    `json:"created"`
	State   streamState  `json:"state"`
	Domain  Domain       `json:"domain,omitempty"`
	Now     time.Time    `json:"ts"`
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
	d := &streamInfo{Domain: r.js.domain}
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
			s.FirstSeq, s.LastSeq = info.FirstOrdinal, info.NextOrdinal-1
			s.NumDeleted = int64(info.NextOrdinal-info.FirstOrdinal) - info.Len
		}
		if info.LastID != (core.ID{}) {
			s.LastTime = timeOf(info.LastID)
		}
		s.NumSubjects = int(info.Subjects)
		s.Messages, s.Bytes, s.Consumers = info.Len, info.Bytes, len(r.js.consumerNames(tx, stream))
		d.Created, d.Now = r.js.streamNote(tx, stream).Created, now(tx)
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
	var counts []core.SubjectCount
	listed := page{Offset: max(asked.Offset, 0), Limit: maxDetails}
	if asked.Filter != "" {
		err := r.do(func(tx *broker.Tx) (err error) {
			counts, listed.Total, err = tx.SubjectCounts(r.stream, asked.Filter, listed.Offset, listed.Limit)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	d, err := r.describeStream(r.stream)
	if asked.Filter != "" {
		d.listSubjects(listed, counts)
	}
	if err == nil && asked.Deleted && d.State.NumDeleted > 0 {
		err = r.do(func(tx *broker.Tx) (err error) {
			d.State.Deleted, err = tx.Gaps(r.stream, maxDetails)
			return err
		})
	}
	return d, err
}

// listSubjects adds a page of subjects. Those that NATS spells alike count as one, also in the total, because clients ask
// for pages until they have that many names.
func (d *streamInfo) listSubjects(listed page, counts []core.SubjectCount) {
	d.page, d.State.Subjects = listed, make(map[string]int64, len(counts))
	size := 0
	for i, count := range counts {
		name := protocol.SafeSubject(count.Subject)
		if d.State.Subjects[name] > 0 {
			d.Total--
		} else if size += len(name); size > maxSubjectBytes {
			d.Limit = i
			return
		}
		d.State.Subjects[name] += count.Entries
	}
}
