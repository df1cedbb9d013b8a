package jetstream

import (
	"math"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// An entry's timestamp is its ID, with the sequence number read as nanoseconds. An ID that does not fit gets the
// nearest timestamp.
const (
	nanosPerMs = uint64(time.Millisecond)
	maxMs      = math.MaxInt64/nanosPerMs - 1
	maxSeq     = nanosPerMs - 1
)

// never is a deadline that does not come.
const never = math.MaxInt64

func stampOf(id core.ID) uint64 { return min(id.Ms, maxMs)*nanosPerMs + min(id.Seq, maxSeq) }

func idOf(stamp uint64) core.ID { return core.ID{Ms: stamp / nanosPerMs, Seq: stamp % nanosPerMs} }

func timeOf(id core.ID) time.Time { return time.Unix(0, int64(stampOf(id))).UTC() }

func now(tx *broker.Tx) time.Time { return time.UnixMilli(tx.Now()).UTC() }

// deadline returns when a wait that began at a time from Tx.Now is over, or never if there is no wait. It adds a
// millisecond, because Tx.Now is rounded down.
func deadline(from int64, wait time.Duration) int64 {
	if wait <= 0 {
		return never
	}
	return from + milliseconds(wait) + 1
}

// milliseconds rounds up.
func milliseconds(d time.Duration) int64 { return d.Milliseconds() + int64(min(d%time.Millisecond, 1)) }

// seconds rounds up.
func seconds(d time.Duration) int64 { return (milliseconds(d) + 999) / 1000 }

func duration(ms int64) time.Duration { return time.Duration(min(ms, int64(maxMs))) * time.Millisecond }
