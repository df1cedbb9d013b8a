package jetstream

import (
	"math"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// readAtOnce is the most entries that readOn takes in one hold of the lock.
const readAtOnce = 1024

type storedMessage struct {
	Subject  string    `json:"subject"`
	Sequence uint64    `json:"seq"`
	Header   []byte    `json:"hdrs,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	Time     time.Time `json:"time"`
}

// withoutStatus renames a Status header that a client would mistake for a status from the server.
func withoutStatus(m broker.Message) broker.Message {
	for i, h := range m.Headers {
		if h.Name == "Status" && len(m.Payload) == 0 {
			m.Headers[i].Name = "Entry-Status"
		}
	}
	return m
}

// filtersOf returns a list of one filter, or nil for "".
func filtersOf(filter string) []string {
	if filter == "" {
		return nil
	}
	return []string{filter}
}

// entryFrom returns the first entry at or after an ordinal. The result has ordinal 0 if there is none.
func entryFrom(tx *core.Tx, stream string, ordinal uint64) (first core.Entry, _ error) {
	view, err := tx.NewView(stream, ordinal, nil)
	if err == nil {
		_, err = tx.ReadView(view, core.ReadOptions{Count: 1}, func(c core.Candidate) bool { first = c.Entry; return true })
	}
	return first, err
}

// messageQuery is a request for stored messages. Only a direct get may ask for more than one.
type messageQuery struct {
	Sequence  uint64     `json:"seq"`
	StartTime *time.Time `json:"start_time"`
	LastFor   string     `json:"last_by_subj"`
	NextFor   string     `json:"next_by_subj"`
	NoHeaders bool       `json:"no_hdr"`

	Batch        int64     `json:"batch"`
	MaxBytes     int64     `json:"max_bytes"`
	LastOfEach   []string  `json:"multi_last"`
	UpToSequence uint64    `json:"up_to_seq"`
	UpToTime     time.Time `json:"up_to_time"`
}

func (q *messageQuery) isEmpty() bool {
	return q.Sequence == 0 && q.StartTime == nil && q.LastFor == "" && q.NextFor == "" && len(q.LastOfEach) == 0
}

// isContradictory reports whether the query has options that exclude each other.
func (q *messageQuery) isContradictory() bool {
	timed, several := q.StartTime != nil, len(q.LastOfEach) > 0
	return q.LastFor != "" && (q.Sequence > 0 || timed || q.NextFor != "" || q.Batch > 0 || several) ||
		q.Sequence > 0 && timed || q.NextFor != "" && several || q.UpToSequence > 0 && !q.UpToTime.IsZero() ||
		q.Batch < 0 || q.MaxBytes < 0
}

// one returns the message that a query asks for. The result has ordinal 0 if there is none. It may release the
// shard's lock.
func (q *messageQuery) one(tx *broker.Tx, stream string) (entry core.Entry, err error) {
	if q.LastFor != "" {
		return tx.Last(stream, []string{q.LastFor})
	} else if q.NextFor == "" && q.StartTime == nil {
		entry, _, err = tx.At(stream, q.Sequence)
		return entry, err
	}
	view, err := q.view(tx, stream)
	if err == nil {
		err = readOn(tx, view, 1, func(found core.Entry) bool { entry = found; return true })
	}
	return entry, err
}

// view returns a View of the messages from the query's start on. It may release the shard's lock.
func (q *messageQuery) view(tx *broker.Tx, stream string) (_ *core.View, err error) {
	from := q.Sequence
	if q.StartTime != nil {
		from, err = ordinalAt(tx, stream, *q.StartTime)
	}
	if err == nil && q.NextFor != "" && q.NextFor != ">" {
		err = tx.IndexSubjects(stream)
	}
	if err != nil {
		return nil, err
	}
	return tx.NewView(stream, from, filtersOf(q.NextFor))
}

// ordinalAt returns the ordinal at which the messages from a time on start, as a consumer's start time does.
func ordinalAt(tx *broker.Tx, stream string, at time.Time) (uint64, error) {
	from, err := startOf(tx.Unchecked(), stream, &consumerConfig{DeliverPolicy: fromTime, StartTime: &at}) // only a position is read
	return max(from.Ordinal, 1), err
}

// readOn visits up to count of a View's next entries, until visit returns false. It lets others use the shard
// between its parts.
func readOn(tx *broker.Tx, view *core.View, count int64, visit func(core.Entry) bool) error {
	for more := true; ; tx.Unlocked(nil) {
		before := count
		searching, err := tx.ReadView(view, core.ReadOptions{Count: min(count, readAtOnce), MaxBytes: bytesAtOnce}, func(c core.Candidate) bool {
			count, more = count-1, visit(c.Entry)
			return more
		})
		if err != nil || !more || count == 0 || count == before && !searching {
			return err
		}
	}
}

func (r *request) getMessage() (any, error) {
	var asked messageQuery
	var entry core.Entry
	err := decode(r.body, &asked, badRequest)
	if err == nil && (asked.isEmpty() || asked.isContradictory() || asked.Batch > 0 || asked.MaxBytes > 0 || len(asked.LastOfEach) > 0) {
		err = badRequest.with("bad request")
	} else if err == nil {
		err = r.do(func(tx *broker.Tx) (err error) {
			entry, err = asked.one(tx, r.stream)
			return err
		})
	}
	if err != nil {
		return nil, err
	} else if entry.Ordinal == 0 {
		return nil, errNoMessage
	}
	m := MessageFrom(broker.MessageOf(r.stream, entry))
	if asked.NoHeaders {
		m.Header = nil
	}
	return map[string]storedMessage{"message": {m.Subject, entry.Ordinal, m.Header, m.Payload, timeOf(entry.ID)}}, nil
}

func (r *request) deleteMessage() (any, error) {
	var asked struct {
		Sequence uint64 `json:"seq"`
		NoErase  bool   `json:"no_erase"`
	}
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	}
	return success{true}, r.do(func(tx *broker.Tx) error {
		entry, found, err := tx.At(r.stream, asked.Sequence)
		info, _ := tx.Stream(r.stream)
		switch {
		case err != nil:
			return err
		case info.Sealed:
			return errSealed
		case r.js.streamNote(tx, r.stream).Config.DenyDelete:
			return notDeleted.with("message delete not permitted")
		case !asked.NoErase:
			return notDeleted.unsupported("erasing a message from the disk (ask for no_erase)")
		case !found && asked.Sequence >= info.NextOrdinal:
			return notDeleted.with("stream store EOF")
		case !found:
			return errorKind{400, 10043}.with("sequence %d not found", asked.Sequence)
		}
		_, err = tx.Delete(r.stream, []core.ID{entry.ID}, core.DeleteRefs)
		return err
	})
}

func (r *request) purge() (any, error) {
	var asked struct {
		Below  uint64 `json:"seq"`
		Filter string `json:"filter"`
		Keep   uint64 `json:"keep"`
	}
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	} else if asked.Below > 0 && asked.Keep > 0 {
		return nil, badRequest.with("bad request")
	}
	var purged int64
	err := r.do(func(tx *broker.Tx) (err error) {
		config, purge, keep := &r.js.streamNote(tx, r.stream).Config, tx.PurgeSubject, int64(min(asked.Keep, math.MaxInt64))
		if denied := tx.May(broker.Manage, r.stream); denied != nil {
			if !config.AllowRollup || !couldRollUp(tx, r.stream, asked.Filter) {
				return denied
			}
			purge = tx.Unchecked().PurgeSubject
		}
		switch {
		case config.Sealed:
			err = errSealed
		case config.DenyPurge:
			err = notPurged.with("stream purge not permitted")
		case asked.Filter == "" || asked.Filter == ">":
			purged, err = purgeFront(tx, r.stream, asked.Below, keep)
		default:
			purged, err = purge(r.stream, asked.Filter, asked.Below, keep)
		}
		return err
	})
	return map[string]any{"success": true, "purged": purged}, err
}

// purgeFront removes the entries below an ordinal, or if that is 0, all but the last keep. It needs no index.
func purgeFront(tx *broker.Tx, stream string, below uint64, keep int64) (int64, error) {
	trim := core.TrimOptions{By: core.ByMaxLen, MaxLen: keep, Refs: core.DeleteRefs}
	if below > 0 {
		kept, err := entryFrom(tx.Unchecked(), stream, below) // Trim checks the right
		if err != nil {
			return 0, err
		}
		trim.By, trim.MinID = core.ByMinID, kept.ID
		if info, _ := tx.Stream(stream); kept.Ordinal == 0 {
			trim.MinID, _ = info.LastID.Next()
		}
	}
	return tx.Trim(stream, trim)
}

// couldRollUp reports whether a filter is one subject of the stream on which the user may publish. A rollup would remove
// that subject's messages, so the user may purge them too. That is how clients replace and delete objects. It does not
// hold under keep_unacked, which stops a rollup but no purge.
func couldRollUp(tx *broker.Tx, stream, filter string) bool {
	if retention, _ := tx.Unchecked().Retention(stream); retention.KeepUnacked {
		return false
	}
	capturer, captured := tx.Capturer(filter)
	return captured && capturer == stream && !strings.ContainsAny(filter, "*>") && tx.User().MayPublish(filter) == nil
}
