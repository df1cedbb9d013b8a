package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/diagnosis"
	"github.com/weirmq/weir/core"
)

// DiagnoseOptions says what a diagnosis covers.
type DiagnoseOptions struct {
	// Stream, and with it Group, narrow the diagnosis unless they are empty. Each group then has at least one finding.
	Stream, Group string
	// Limit is the most findings. The default is 100.
	Limit int
	// Bridges are the broker's bridges, which only their adapters know.
	Bridges []diagnosis.Bridge
}

// NoteReader tells the diagnosis that a consumer which is no Member asks for entries. With bound, the consumer lives
// as long as the connection that tx acts for, so it counts as gone once its connections have closed. NoteReader does
// nothing without the right Consume.
func (tx *Tx) NoteReader(stream string, r Reader, protocol string, bound bool) {
	var closed <-chan struct{}
	if bound {
		closed = tx.actor.Closed()
	}
	if tx.User().Has(access.Consume, stream) {
		tx.s.readers.Read(tx.Now(), stream, r.Group, r.Consumer, protocol, closed)
	}
}

// examination is one diagnosis. It gathers facts in a Tx, and applies the rules each time that it releases the shard.
// So its findings are not of a single moment.
type examination struct {
	DiagnoseOptions
	ctx     context.Context
	tx      *Tx
	report  *diagnosis.Report
	visible func(stream string) bool
	bridges map[[2]string]string // by stream and group

	groups      []diagnosis.Group   // those that the rules have yet to see
	work        int                 // since the shard was last released
	deadLetters map[string]struct{} // the groups' dead-letter streams
}

// Diagnose adds to a report what the user may know of the shard. It waits only briefly for that to be durable, and
// reports it if it is not.
func (s *Shard) Diagnose(ctx context.Context, actor access.Actor, opts DiagnoseOptions, report *diagnosis.Report) (failure error) {
	user := actor.User()
	monitor := user.MayMonitor() == nil
	x := examination{DiagnoseOptions: opts, ctx: ctx, report: report, bridges: map[[2]string]string{}, deadLetters: map[string]struct{}{}}
	x.visible = func(stream string) bool { return monitor || user.Has(access.Describe, stream) }
	if opts.Stream != "" && !x.visible(opts.Stream) {
		return user.May(access.Describe, opts.Stream)
	}
	for _, b := range opts.Bridges {
		for _, group := range b.Groups {
			x.bridges[group] = b.Name
		}
	}
	if s.jammed() {
		report.CommitsStalled()
		return nil
	}
	s.sample()
	disk := diagnosis.Disk{Free: s.FreeDisk(), MinFree: s.cfg.Limits.MinFreeDisk}
	c, err := s.submit(func(tx *Tx) {
		x.tx = tx
		if failure = s.checkScope(tx, opts.Stream, opts.Group); failure != nil {
			return
		} else if failure = x.streams(); failure != nil {
			return
		}
		if refusal := tx.DiskRoom(); refusal != nil {
			report.DiskFull(refusal)
		} else if monitor && opts.Stream == "" {
			disk.Used = tx.Storage().BlockBytes
			report.Disk(disk)
		}
		if monitor && opts.Stream == "" {
			for _, m := range s.readMemoryLimits(tx.Now()) {
				report.Memory(tx.Now(), m)
			}
		}
		if opts.Stream == "" {
			report.Subjects(tx.Now(), &s.unheard, func(subject string) bool {
				_, captured := tx.Capturer(subject)
				return !captured && (monitor || user.Hears(subject))
			}, func(stream string) ([]string, bool) {
				if _, err := tx.Tx.Stream(stream); err != nil || !x.visible(stream) {
					return nil, false
				}
				return tx.Tx.Subjects(stream), true
			})
		}
	})
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, diagnosis.CommitPatience)
	defer cancel()
	if err := s.Wait(waiting, c); err == nil || ctx.Err() != nil || waiting.Err() == nil {
		return err
	}
	report.CommitsStalled()
	return nil
}

// jammed reports whether the open batch has been full for CommitPatience. A Tx would then wait for the disk.
func (s *Shard) jammed() bool {
	const pause = 10 * time.Millisecond
	for range diagnosis.CommitPatience / pause {
		s.mu.Lock()
		size, _ := s.engine.Open()
		s.mu.Unlock()
		if size < fullBatch || s.Err() != nil {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// checkScope returns an error unless the stream and the group exist, or are empty.
func (s *Shard) checkScope(tx *Tx, stream, group string) (err error) {
	switch {
	case group != "" && stream == "":
		return fmt.Errorf("%w: a group needs its stream", core.ErrInvalid)
	case group != "":
		return tx.CheckGroup(stream, group)
	case stream != "":
		_, err = tx.Stream(stream)
	}
	return err
}

// streams examines the streams in scope, and then their dead-letter streams.
func (x *examination) streams() error {
	for cursor := uint64(0); ; {
		names := []string{x.Stream}
		if x.Stream == "" {
			names, cursor = x.tx.Scan(cursor, groupsAtOnce)
		}
		for _, name := range names {
			if err := x.stream(name); err != nil {
				return err
			}
		}
		if cursor == 0 {
			break
		}
	}
	for name := range x.deadLetters {
		if info, err := x.tx.Stream(name); err == nil && x.visible(name) {
			x.report.DeadLetters(name, info.Len)
		}
		x.step()
	}
	x.release()
	return nil
}

func (x *examination) stream(name string) error {
	visible := x.visible(name)
	if visible {
		x.report.Streams++
		x.report.Stream(name, x.tx.s.engine.Refusal(&x.tx.Tx, name))
	}
	groups := []string{x.Group}
	if x.Group == "" {
		groups, _ = x.tx.GroupNames(name) // it may have been deleted meanwhile
	}
	for _, group := range groups {
		// A dead-letter stream is reported even to a user who may not see the groups that fill it.
		policy, err := x.tx.Policy(name, group)
		if policy.DeadLetter != "" {
			x.deadLetters[policy.DeadLetter] = struct{}{}
		}
		if err == nil && visible {
			x.group(name, group, policy)
		}
		x.step()
	}
	x.step()
	return cmp.Or(x.ctx.Err(), x.tx.s.Err())
}

func (x *examination) group(stream, name string, policy core.Policy) {
	tx, s := x.tx, x.tx.s
	info, err := tx.Group(stream, name)
	if errors.Is(err, core.ErrNoStream) || errors.Is(err, core.ErrNoGroup) {
		return // after any other error, such as a damaged block, only the lag is inexact
	}
	g := diagnosis.Group{Now: tx.Now(), Stream: stream, GroupInfo: info, Progress: s.engine.GroupProgress(stream, name), Policy: policy}
	g.Name, g.Bridge = name, x.bridges[[2]string{stream, name}]
	if sw := s.waits.streams[stream]; sw != nil {
		g.Awaited = len(sw.groups[name]) > 0
	}
	consumers, _ := tx.Consumers(stream, name) // the group exists
	g.Members = make([]diagnosis.Member, len(consumers))
	for i, c := range consumers {
		if g.Members[i].ConsumerInfo = c; s.members[memberKey{stream, name, c.Name}] == nil {
			g.Members[i].Reader = s.readers.Of(stream, name, c.Name)
		}
		x.step()
	}
	x.groups = append(x.groups, g)
	x.report.Groups++
}

// step counts a unit of work, and releases the shard now and then.
func (x *examination) step() {
	if x.work++; x.work >= groupsAtOnce {
		x.release()
	}
}

// release lets other callers run, and meanwhile applies the rules to the groups gathered so far.
func (x *examination) release() {
	history := &x.tx.s.sampler.history
	x.tx.Unlocked(func() {
		for i := range x.groups {
			x.report.Group(&x.groups[i], history, x.Stream != "")
		}
	})
	x.groups, x.work = x.groups[:0], 0
}
