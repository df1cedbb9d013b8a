package admin

import (
	"context"
	"errors"
	"runtime"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// perTurn is about how many streams and groups a walker visits in one Tx.
const perTurn = 256

// walker visits any number of streams in short transactions. Its results are therefore not of a single moment.
type walker struct {
	b      *broker.Broker
	ctx    context.Context
	commit broker.Commit // that everything seen so far depends on
}

func (r *request) walker() walker { return walker{b: r.b, ctx: r.ctx} }

func (s *walker) turn(fn func(*broker.Tx)) error {
	c, err := s.b.Submit(fn)
	s.commit = max(s.commit, c)
	if err != nil {
		return err
	}
	runtime.Gosched() // otherwise this goroutine would retake the lock before a waiting one woke
	return s.ctx.Err()
}

// finish waits until all that was seen is durable.
func (s *walker) finish() error { return s.b.Wait(s.ctx, s.commit) }

// scan calls visit with the names of the streams that the user may list, a few at a time and outside any Tx.
func (s *walker) scan(visit func(streams []string) error) error {
	for cursor := uint64(0); ; {
		var streams []string
		if err := s.turn(func(tx *broker.Tx) { streams, cursor = tx.Scan(cursor, perTurn) }); err != nil {
			return err
		} else if err := visit(streams); err != nil || cursor == 0 {
			return err
		}
	}
}

// walk calls onStream for each stream that exists and that the user may describe, and then onGroup for each of its
// groups. Both run inside a Tx. onStream may be nil.
func (s *walker) walk(streams []string, onStream func(*broker.Tx, string, core.StreamInfo), onGroup func(tx *broker.Tx, stream, group string) error) (failure error) {
	var stream string
	var groups []string
	for failure == nil && len(streams)+len(groups) > 0 {
		err := s.turn(func(tx *broker.Tx) {
			for n := 0; n < perTurn && failure == nil && len(streams)+len(groups) > 0; n++ {
				if len(groups) > 0 {
					failure, groups = unlessGone(onGroup(tx, stream, groups[0])), groups[1:]
					continue
				}
				stream, streams = streams[0], streams[1:]
				if info, err := tx.Stream(stream); err == nil {
					groups, _ = tx.GroupNames(stream)
					if onStream != nil {
						onStream(tx, stream, info)
					}
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return failure
}

// unlessGone ignores the error for a stream or group that was deleted between two turns.
func unlessGone(err error) error {
	if errors.Is(err, core.ErrNoStream) || errors.Is(err, core.ErrNoGroup) {
		return nil
	}
	return err
}
