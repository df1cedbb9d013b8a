package jetstream

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// purgedAtOnce is the most entries that a purge by subject deletes in one Tx.
const purgedAtOnce = 4096

type storedMessage struct {
	Subject  string    `json:"subject"`
	Sequence uint64    `json:"seq"`
	Header   []byte    `json:"hdrs,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	Time     time.Time `json:"time"`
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

// firstMatch is like entryFrom, for the entries that match filters. It may take many transactions.
func (r *request) firstMatch(ordinal uint64, filters []string) (first core.Entry, err error) {
	var view *core.View
	err = r.do(func(tx *broker.Tx) (err error) {
		view, err = tx.NewView(r.stream, ordinal, filters)
		return err
	})
	for searching := true; searching && first.Ordinal == 0 && err == nil; {
		err = r.do(func(tx *broker.Tx) (err error) {
			searching, err = tx.ReadView(view, core.ReadOptions{Count: 1}, func(c core.Candidate) bool { first = c.Entry; return true })
			return err
		})
	}
	return first, err
}

func (r *request) getMessage() (any, error) {
	var asked struct {
		Sequence uint64 `json:"seq"`
		LastFor  string `json:"last_by_subj"`
		NextFor  string `json:"next_by_subj"`
	}
	var entry core.Entry
	err := decode(r.body, &asked, badRequest)
	switch {
	case err != nil:
	case (asked.LastFor != "") == (asked.Sequence != 0 || asked.NextFor != ""):
		err = badRequest.with("bad request")
	case asked.NextFor != "":
		entry, err = r.firstMatch(asked.Sequence, filtersOf(asked.NextFor))
	default:
		err = r.do(func(tx *broker.Tx) (err error) {
			if asked.LastFor != "" {
				entry, err = tx.Last(r.stream, filtersOf(asked.LastFor))
			} else {
				entry, _, err = tx.At(r.stream, asked.Sequence)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	} else if entry.Ordinal == 0 {
		return nil, errNoMessage
	}
	m := MessageFrom(broker.MessageOf(r.stream, entry))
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

type purgeRequest struct {
	Below  uint64 `json:"seq"`
	Filter string `json:"filter"`
	Keep   uint64 `json:"keep"`
}

func (r *request) purge() (any, error) {
	var asked purgeRequest
	if err := decode(r.body, &asked, badRequest); err != nil {
		return nil, err
	} else if asked.Below > 0 && asked.Keep > 0 {
		return nil, badRequest.with("bad request")
	}
	var purged int64
	trim := core.TrimOptions{By: core.ByMaxLen, MaxLen: int64(min(asked.Keep, math.MaxInt64)), Refs: core.DeleteRefs}
	err := r.do(func(tx *broker.Tx) (err error) {
		if r.js.streamNote(tx, r.stream).Config.DenyPurge {
			return notPurged.with("stream purge not permitted")
		} else if asked.Filter != "" {
			return nil
		} else if asked.Below > 0 {
			var kept core.Entry
			kept, err = entryFrom(tx.Unchecked(), r.stream, asked.Below) // Trim checks the right
			info, _ := tx.Stream(r.stream)
			trim.By, trim.MinID = core.ByMinID, kept.ID
			if kept.Ordinal == 0 {
				trim.MinID, _ = info.LastID.Next()
			}
		}
		if err == nil {
			purged, err = tx.Trim(r.stream, trim)
		}
		return err
	})
	if err == nil && asked.Filter != "" {
		purged, err = r.purgeSubject(asked, trim.MaxLen)
	}
	return map[string]any{"success": true, "purged": purged}, err
}

// purgeSubject deletes the matching entries except the last keep, in several transactions. It leaves entries that are
// added meanwhile.
func (r *request) purgeSubject(asked purgeRequest, keep int64) (purged int64, _ error) {
	var view *core.View
	var matching int64
	err := r.do(func(tx *broker.Tx) (err error) {
		if view, err = tx.NewView(r.stream, 1, filtersOf(asked.Filter)); err == nil {
			matching, err = tx.ViewLag(view, false)
		}
		if info, _ := tx.Stream(r.stream); asked.Below == 0 {
			asked.Below = info.NextOrdinal
		}
		return err
	})
	for more := true; more && err == nil && purged < matching-keep; {
		err = r.do(func(tx *broker.Tx) error {
			var ids []core.ID
			opts := core.ReadOptions{Count: min(matching-keep-purged, purgedAtOnce), MaxBytes: bytesAtOnce}
			searching, err := tx.ReadView(view, opts, func(c core.Candidate) bool {
				more = c.Ordinal < asked.Below
				if more {
					ids = append(ids, c.ID)
				}
				return more
			})
			if err != nil {
				return err
			}
			more = more && (searching || len(ids) > 0)
			purged += int64(len(ids))
			_, err = tx.Delete(r.stream, ids, core.DeleteRefs)
			return cmp.Or(err, context.Cause(r.ctx))
		})
	}
	return purged, err
}
