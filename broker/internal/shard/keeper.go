package shard

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Keeper is an adapter that stores published messages for subscribers who are slow or away.
// Its methods are called inside a Tx that acts for the broker.
type Keeper interface {
	// Admit is asked about each message that no stream captures. It returns an error if the Keeper would have
	// to store the message and cannot, and the message is then refused. The note is that of PublishOptions.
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

// keepers is guarded by Shard.mu.
type keepers struct {
	all    []Keeper
	recent map[int]recentBacklogs // by the argument of Tx.Backlogs
}

// AddKeeper registers a Keeper. Call it from the adapter's Open.
func (tx *Tx) AddKeeper(k Keeper) { tx.s.keepers.all = append(tx.s.keepers.all, k) }

// admit asks every Keeper about a message that no stream captures.
func (ks *keepers) admit(tx *Tx, subject string, note any) (err error) {
	for i := 0; i < len(ks.all) && err == nil; i++ {
		tx.As(nil, func() { err = ks.all[i].Admit(tx, subject, note) })
	}
	return err
}

// Backlogs describes the backlogs of one kind that are not empty.
type Backlogs struct {
	Kind string
	// Messages and Bytes count a message once for each backlog that has it.
	Count, Messages, Bytes int64
	// Largest has those with the most messages, the largest first.
	Largest []Backlog
}

// Counting backlogs holds the lock. So with more than exactBacklogs of them the result is cached,
// for one millisecond for every further backlogsPerMs.
const (
	exactBacklogs = 10_000
	backlogsPerMs = 20
)

// recentBacklogs is a cached result of Tx.Backlogs, valid during [from, until).
type recentBacklogs struct {
	kinds       []Backlogs
	from, until int64
}

// Backlogs describes what the Keepers hold, with at most n of the largest backlogs of each kind.
// With many subscribers it may be some seconds old. The caller must not change it.
func (tx *Tx) Backlogs(n int) (kinds []Backlogs) {
	ks, now := &tx.s.keepers, tx.Now()
	if recent := ks.recent[n]; recent.from <= now && now < recent.until {
		return recent.kinds
	}
	var seen int64
	for _, k := range ks.all {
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
	if ks.recent == nil {
		ks.recent = map[int]recentBacklogs{}
	}
	ks.recent[n] = recentBacklogs{kinds, now, now + (seen-exactBacklogs)/backlogsPerMs}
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
