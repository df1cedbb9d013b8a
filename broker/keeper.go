package broker

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Keeper is an adapter that stores published messages for subscribers who are slow or away.
// Its methods are called inside a Tx.
type Keeper interface {
	// Admit returns an error if it would have to store a message and cannot. The message,
	// which no stream captures, is then refused. The note is that of PublishOptions.
	Admit(tx *Tx, subject string, note any) error
	// Backlogs returns the backlogs of each kind of subscriber. A kind is in snake_case,
	// and starts with the adapter's type.
	Backlogs(tx *Tx) map[string]iter.Seq[Backlog]
}

// Backlog is what a Keeper holds for one subscriber.
type Backlog struct {
	Name            string
	Messages, Bytes int64
}

// AddKeeper is for an adapter's Open.
func (tx *Tx) AddKeeper(k Keeper) { tx.b.subjects.keepers = append(tx.b.subjects.keepers, k) }

// Backlogs describes the backlogs of one kind that are not empty.
type Backlogs struct {
	Kind string
	// Messages and Bytes count a message once for each backlog that has it.
	Count, Messages, Bytes int64
	// Largest has those with the most messages, the largest first.
	Largest []Backlog
}

// Looking at a subscriber's backlog holds the lock. So an answer about more than exactBacklogs
// is given again for a millisecond for each backlogsPerMs beyond those.
const (
	exactBacklogs = 10_000
	backlogsPerMs = 20
)

// recentBacklogs is an answer of Tx.Backlogs, for the times [from, until).
type recentBacklogs struct {
	kinds       []Backlogs
	from, until int64
}

// Backlogs describes what the Keepers hold, with at most n of the largest backlogs of each kind.
// With many subscribers it may be some seconds old. The caller must not change it.
func (tx *Tx) Backlogs(n int) (kinds []Backlogs) {
	s, now := &tx.b.subjects, tx.Now()
	if recent := s.backlogs[n]; recent.from <= now && now < recent.until {
		return recent.kinds
	}
	var seen int64
	for _, k := range s.keepers {
		for kind, backlogs := range k.Backlogs(tx) {
			sum := Backlogs{Kind: kind}
			for b := range backlogs {
				sum.add(b, n)
				seen++
			}
			kinds = append(kinds, sum)
		}
	}
	slices.SortFunc(kinds, func(a, b Backlogs) int { return strings.Compare(a.Kind, b.Kind) })
	if s.backlogs == nil {
		s.backlogs = map[int]recentBacklogs{}
	}
	s.backlogs[n] = recentBacklogs{kinds, now, now + (seen-exactBacklogs)/backlogsPerMs}
	return kinds
}

func (sum *Backlogs) add(b Backlog, most int) {
	if b.Messages == 0 {
		return
	}
	sum.Count, sum.Messages, sum.Bytes = sum.Count+1, sum.Messages+b.Messages, sum.Bytes+b.Bytes
	at, _ := slices.BinarySearchFunc(sum.Largest, b, func(a, b Backlog) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), strings.Compare(a.Name, b.Name))
	})
	if at < most {
		sum.Largest = slices.Insert(sum.Largest[:min(len(sum.Largest), most-1)], at, b)
	}
}

// BacklogCounts returns the sums of Backlogs by the names that INFO gives them.
func (tx *Tx) BacklogCounts() map[string]int64 {
	counts := map[string]int64{}
	for _, b := range tx.Backlogs(1) {
		largest := append(b.Largest, Backlog{})[0]
		counts[b.Kind+"_backlogs"], counts[b.Kind+"_backlog_messages"] = b.Count, b.Messages
		counts[b.Kind+"_largest_backlog_messages"], counts[b.Kind+"_largest_backlog_bytes"] = largest.Messages, largest.Bytes
	}
	return counts
}
