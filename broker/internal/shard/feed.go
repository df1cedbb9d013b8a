package shard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/core"
)

// batchBytes returns about the most that a Batch holds, unless its Credit says otherwise.
func (s *Shard) batchBytes() int64 {
	if s.clientMemory.Tight() {
		return tightLimit
	}
	return 1 << 20
}

// FeedOptions describes a Feed. Its functions run in a turn, as the function given to [Tx.Wait] does.
type FeedOptions struct {
	// Source is a *Member, a *Tail, a GroupSource or a ViewSource. Given a pointer to one of the last two, Credit may
	// change its NoAck or its View.
	Source Source
	// Output, if set, is the client's Outbox. The Feed reads nothing while that is full.
	Output interface{ RoomFor(*Feed) bool }
	// Credit, if set, says how much the client can take in this turn. When it can take more, call Tx.WakeFeed:
	// after a turn without credit, new entries do not wake the Feed.
	Credit func(*Tx) Credit
	// Deliver ends every turn, also one that has found nothing. It must not show the Batch to a client before
	// Tx.Commit has passed, so it usually puts it in an Outbox.
	Deliver func(*Tx, Batch)
	// Eager keeps the Feed from pausing for its commits. It is for a protocol in which a delivery must be queued
	// before the reply to any later request. An Eager Feed goes behind the other waiters each time that it delivers.
	Eager bool
}

// Credit is how much a client can take.
type Credit struct {
	// Entries is the most entries. With 0, nothing is read.
	Entries int64
	// Bytes is about the most bytes, or 0 for 1 MiB.
	Bytes int64
	// Accept, if set, is asked about each entry in order. The first that it rejects ends the Batch, and is not
	// delivered. Accept must not run the engine's operations.
	Accept func(core.Candidate) bool
}

// Batch is what one turn of a Feed has read. It has nothing to do with the batches of the log.
type Batch struct {
	Entries []Delivered
	// Gap, if it is not zero, tells a Tail that entries were trimmed before it could read them. Their IDs were
	// above GapAfter and at most Gap.
	GapAfter, Gap core.ID
	// Searching says that there may be more entries than the turn had time to find. Another turn will follow,
	// but for a Member only if there are.
	Searching bool
	// Err is why the Feed has ended.
	Err error
}

// Empty reports whether the Batch has nothing to tell a client.
func (b *Batch) Empty() bool { return len(b.Entries) == 0 && b.Gap == core.ID{} && b.Err == nil }

// Delivered is an entry with the number of times that its group has delivered it, this time included.
type Delivered struct {
	core.Entry
	// Deliveries is 1 the first time.
	Deliveries int64
}

// Feed pushes a stream's entries to a client, as far as the client has credit. It takes turns with blocked readers
// of any protocol, and needs no goroutine.
//
// After a turn that has delivered entries, the Feed pauses until they are committed. Entries that arrive meanwhile
// make one Batch, and other consumers get their share.
type Feed struct {
	s      *Shard
	opts   FeedOptions
	waiter *Waiter
	queue  *waitQueue // the waiter's only one
	read   feedRead   // kept here so that a turn allocates nothing
	queued bool       // in Shard.paused, by queueNextTurn
}

// StartFeed starts a Feed that acts for the same user as tx. Its first turn comes at the end of this step.
func (tx *Tx) StartFeed(opts FeedOptions) *Feed {
	f := &Feed{s: tx.s, opts: opts}
	f.waiter = tx.Wait(opts.Source.attach(f), f.turn)
	f.queue = f.waiter.places[0].queue
	tx.Wake(f.waiter)
	return f
}

// WakeFeed gives a Feed a turn at the end of this step. f may be nil.
func (tx *Tx) WakeFeed(f *Feed) {
	if f != nil {
		tx.Wake(f.waiter)
	}
}

// StopFeed ends a Feed, which may be nil or have ended.
func (tx *Tx) StopFeed(f *Feed) {
	if f != nil {
		tx.Cancel(f.waiter)
	}
}

func (f *Feed) turn(tx *Tx) (done bool) {
	credit := Credit{Entries: MaxWindow}
	if f.opts.Output != nil && !f.opts.Output.RoomFor(f) {
		credit.Entries = 0
	} else if f.opts.Credit != nil {
		credit = f.opts.Credit(tx)
	}
	r := &f.read
	defer func() { *r = feedRead{} }()
	*r = feedRead{opts: core.ReadOptions{Count: credit.Entries, MaxBytes: cmp.Or(credit.Bytes, f.s.batchBytes())}, accepts: credit.Accept, queue: f.queue}
	if !tx.tryRead(func() { r.Err = f.opts.Source.read(tx, r) }) {
		r.Searching = true
	}
	f.opts.Deliver(tx, r.Batch)
	if r.Err != nil || !f.waiter.active() {
		return true
	}
	if len(r.Entries) > 0 || r.unfinished {
		f.queueNextTurn(tx.Commit())
	}
	if f.paused() || r.opts.Count <= 0 {
		f.waiter.park()
	} else {
		f.s.waits.unpark(f.waiter)
	}
	return false
}

// paused reports whether the Feed is waiting for the commit of its last turn.
func (f *Feed) paused() bool { return f.queued && !f.opts.Eager }

// queueNextTurn arranges a turn in a later Tx, because there may be more to read.
func (f *Feed) queueNextTurn(after Commit) {
	if f.opts.Eager {
		after = 0
		f.waiter.park() // and so it goes behind the others
	}
	if !f.queued {
		f.queued = true
		f.s.paused.add(f, after)
	}
}

// feedRead is the state of one turn's read.
type feedRead struct {
	Batch
	opts    core.ReadOptions
	accepts func(core.Candidate) bool
	queue   *waitQueue
	// unfinished asks for another turn, where no change to the stream would cause one.
	unfinished bool
}

func (r *feedRead) accept(c core.Candidate) bool {
	if r.accepts != nil && !r.accepts(c) {
		return false
	}
	if r.Entries == nil {
		r.Entries = make([]Delivered, 0, min(r.opts.Count, c.Lag+1, 1024))
	}
	r.Entries = append(r.Entries, Delivered{c.Entry, c.Deliveries})
	return true
}

// pausedFeeds has the Feeds that get a turn once a Commit has passed. It has its own lock, so that an Outbox can
// add to it whether or not its caller is in a Tx.
type pausedFeeds struct {
	wake  chan struct{}
	mu    sync.Mutex // guards feeds
	feeds []pausedFeed
}

type pausedFeed struct {
	*Feed
	until Commit
}

func (p *pausedFeeds) add(f *Feed, until Commit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.feeds); n == 0 || p.feeds[n-1].until != until { // otherwise the signal for that Feed serves both
		commit.Signal(p.wake)
	}
	p.feeds = append(p.feeds, pausedFeed{f, until})
}

// takeReady removes and appends the Feeds whose Commit has passed, and has the gate signal when the next one does.
func (p *pausedFeeds) takeReady(ready []*Feed, gate *commit.Gate) []*Feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := never
	p.feeds = slices.DeleteFunc(p.feeds, func(f pausedFeed) bool {
		if gate.Passed(f.until) {
			ready = append(ready, f.Feed)
			return true
		}
		next = min(next, f.until)
		return false
	})
	if next != never {
		gate.Notify(next, commit.Channel(p.wake))
	}
	return ready
}

func (s *Shard) resumeFeedsLoop() {
	for {
		select {
		case <-s.paused.wake:
		case <-s.stopping:
			return
		}
		for ready := s.paused.takeReady(nil, s.gate); len(ready) > 0; {
			if _, err := s.submit(func(tx *Tx) {
				for ; len(ready) > 0 && !tx.ShouldYield(); ready = ready[1:] {
					ready[0].resume(tx)
					tx.Step()
				}
			}); err != nil {
				return
			}
		}
	}
}

// resume gives the Feed a turn, and puts it behind the other waiters for later ones.
func (f *Feed) resume(tx *Tx) {
	if f.queued = false; !f.opts.Eager {
		f.waiter.park()
	}
	tx.Wake(f.waiter)
}

// puller lets a goroutine take a Source's Batches one call at a time.
type puller struct {
	s      *Shard
	actor  access.Actor
	batch  Batch // read, and not yet returned
	commit Commit
}

// next waits for a Batch that is not empty, and for its Commit. If ctx ends first, a later call returns the Batch.
func (p *puller) next(ctx context.Context, source Source) (Batch, error) {
	if p.batch.Empty() {
		if err := p.await(ctx, source); err != nil {
			return Batch{}, err
		}
	}
	if err := cmp.Or(p.s.Wait(ctx, p.commit), p.batch.Err); err != nil {
		return Batch{}, err
	}
	batch := p.batch
	p.batch = Batch{}
	return batch, nil
}

// await runs a Feed until it has filled p.batch.
func (p *puller) await(ctx context.Context, source Source) error {
	var f *Feed
	filled := make(chan struct{})
	credit := func(*Tx) Credit {
		if ctx.Err() != nil {
			return Credit{}
		}
		return Credit{Entries: MaxWindow}
	}
	deliver := func(tx *Tx, batch Batch) {
		if !batch.Empty() {
			p.batch, p.commit = batch, tx.Commit()
			tx.StopFeed(f)
			close(filled)
		}
	}
	_, err := p.s.Submit(p.actor, func(tx *Tx) { f = tx.StartFeed(FeedOptions{Source: source, Credit: credit, Deliver: deliver}) })
	if err != nil {
		return err
	}
	select {
	case <-filled:
		return nil
	case <-p.s.Done():
		err = p.s.gate.Err()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	p.s.mu.Lock() // Submit could refuse, or wait for room
	defer p.s.mu.Unlock()
	if tail, ok := source.(*Tail); ok {
		tail.skipUnmatched(f.queue, 0)
	}
	tx := &Tx{s: p.s}
	p.s.engine.Begin(&tx.Tx, time.Now().UnixMilli())
	tx.StopFeed(f)
	return err
}
