package natsbridge

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// rememberedRuns is how many earlier runs keep their prefix. Runs that added no entries do not count. The entries
	// of older runs get a later prefix, which can cause a duplicate but never a loss.
	rememberedRuns = 256
	// redrivenOrdinals is where the ordinals of redriven entries begin.
	redrivenOrdinals = 1 << 63
)

// msgIDs makes an out route's values of Nats-Msg-Id. The remote drops a message whose ID it has seen. So an entry must
// keep its ID over restarts, and no other entry may share that ID, even in a copy of the data directory. A copy cannot
// be told from the original. Each start of the bridge therefore draws a random prefix, for the entries that are added
// during that run.
type msgIDs struct {
	// Current is this run's prefix, and Redriven the one for redriven entries in any run.
	Current  string `json:"current"`
	Redriven string `json:"redriven"`
	// Earlier has the previous runs, oldest first. Stream is the Number of the stream that they refer to.
	Stream  uint64 `json:"stream"`
	Earlier []run  `json:"earlier"`
}

// run is the prefix of the entries below an ordinal.
type run struct {
	Prefix string `json:"prefix"`
	End    uint64 `json:"end"`
	// ByID is for entries stored in format 1, which may have been sent under their entry ID.
	ByID bool `json:"by_id,omitempty"`
}

func newPrefix() string { return rand.Text()[:16] }

// startRun draws the route's prefix for this run. It must commit before anything is sent.
func startRun(tx *broker.Tx, k *keys, route bridge.OutRoute) (*msgIDs, error) {
	key := k.stateKey("out/" + digest(route.Stream, route.Group))
	stream, _ := tx.Stream(route.Stream) // zero if it is yet to be declared
	ids := &msgIDs{Redriven: newPrefix()}
	ended := run{Prefix: newPrefix(), End: stream.NextOrdinal}
	if saved, ok := tx.State(key); ok {
		if err := json.Unmarshal([]byte(saved), ids); err != nil {
			return nil, fmt.Errorf("the message IDs of group %q are unreadable: %w", route.Group, err)
		}
		ended.Prefix = ids.Current
	} else if salt, ok := tx.State(k.stateKey("salt")); ok {
		if _, err := tx.Group(route.Stream, route.Group); err == nil {
			ended.Prefix, ended.ByID = digest(salt, route.Group), true
		}
	}
	if ids.Stream != stream.Number {
		ids.Stream, ids.Earlier = stream.Number, nil
	}
	if n := len(ids.Earlier); n == 0 || ids.Earlier[n-1].End < ended.End {
		ids.Earlier = append(ids.Earlier, ended)
	}
	ids.Earlier = slices.DeleteFunc(ids.Earlier, func(r run) bool { return stream.Len == 0 || r.End <= stream.FirstOrdinal })
	ids.Current, ids.Earlier = newPrefix(), ids.Earlier[max(len(ids.Earlier)-rememberedRuns, 0):]
	saved, _ := json.Marshal(ids) // it has only strings and numbers
	return ids, tx.SetState(key, string(saved))
}

// of returns the ID for an entry of the stream with that Number. The checksum distinguishes entries that two copies of
// the data added while they ran without the bridge.
func (ids *msgIDs) of(stream uint64, entry core.Entry, payload []byte) string {
	r := run{Prefix: ids.Current}
	if entry.Ordinal >= redrivenOrdinals {
		r.Prefix = ids.Redriven
	} else if i := slices.IndexFunc(ids.Earlier, func(r run) bool { return entry.Ordinal < r.End }); i >= 0 && stream == ids.Stream {
		r = ids.Earlier[i]
	}
	if r.ByID {
		return fmt.Sprintf("%s-%d-%v", r.Prefix, stream, entry.ID)
	}
	return fmt.Sprintf("%s-%d-%x-%v-%x", r.Prefix, stream, entry.Ordinal, entry.ID, crc32.ChecksumIEEE(payload))
}

// timesSent returns how often the route has sent an entry's message in this run. It counts the route's own IDs among
// the headers, which in routes store and out routes keep.
func (ids *msgIDs) timesSent(entry core.Entry) (n int) {
	for name, value := range entry.Fields() {
		if bytes.HasSuffix(name, []byte("-Msg-Id")) && bytes.HasPrefix(value, []byte(ids.Current)) {
			n++
		}
	}
	return n
}
