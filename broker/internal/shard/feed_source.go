package shard

import (
	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// Source is where a Feed's entries come from.
type Source interface {
	// attach is called when a Feed starts, and returns what the Feed has to wait for.
	attach(*Feed) WaitOptions
	// read fills r. If the Feed has no credit, it only reports whether the Source has ended.
	read(tx *Tx, r *feedRead) error
}

// GroupSource reads from a group as a consumer that is no Member. Its pending entries stay with that consumer
// when the Feed stops. Unlike a Member, it gets a turn even if the readers before it have left it nothing.
type GroupSource struct {
	Stream string
	Reader
	// NoAck takes entries as acknowledged when they are delivered.
	NoAck bool
}

func (g GroupSource) attach(*Feed) WaitOptions {
	return WaitOptions{Streams: []string{g.Stream}, Reader: &g.Reader, alone: true}
}

func (g GroupSource) read(tx *Tx, r *feedRead) (err error) {
	if err := tx.May(access.Consume, g.Stream); err != nil || r.opts.Count <= 0 {
		return err
	}
	r.opts.NoAck = g.NoAck
	r.Searching, err = tx.Tx.ReadEach(g.Stream, g.Group, g.Consumer, r.opts, r.accept)
	return err
}

// ViewSource reads through a View, without a group.
type ViewSource struct{ View *core.View }

func (v ViewSource) attach(*Feed) WaitOptions {
	return WaitOptions{Streams: []string{v.View.Stream()}, follows: true}
}

func (v ViewSource) read(tx *Tx, r *feedRead) (err error) {
	if err := tx.May(access.Read, v.View.Stream()); err != nil {
		return err
	}
	info, _ := tx.Tx.Stream(v.View.Stream()) // ReadView reports a missing stream
	filters, scannedTo := v.View.Filters()
	if skip := r.queue.follow(filters, scannedTo, info.NextOrdinal); skip.ordinal != 0 {
		v.View.Skip(skip.ordinal + 1)
	}
	if r.opts.Count <= 0 {
		return nil
	}
	r.Searching, err = tx.Tx.ReadView(v.View, r.opts, r.accept)
	r.unfinished = r.Searching
	return err
}
