package admin

import (
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// seriesSet has the streams and groups that get metrics of their own, and the sums of the others.
type seriesSet struct {
	streams      top[streamRow]
	groups       top[groupRow]
	otherStreams streamRow
	otherGroups  groupRow
	// streamCount and groupCount include the others.
	streamCount, groupCount int
}

type streamRow struct {
	name                                   string
	declared                               bool
	backlog, length, bytes, delayed, added int64
}

type groupRow struct {
	stream, name                      string
	declared                          bool
	lag, pending, consumers, oldestMs int64
	abandoned, trimmedUnread          int64
	totals                            core.GroupTotals
}

func newSeriesSet() *seriesSet {
	c := new(seriesSet)
	c.streams = top[streamRow]{most: mostSeries, compare: compareStreams, rejected: func(row streamRow) {
		sum := &c.otherStreams
		sum.length, sum.bytes, sum.delayed = sum.length+row.length, sum.bytes+row.bytes, sum.delayed+row.delayed
	}}
	c.groups = top[groupRow]{most: mostSeries, compare: compareGroups, rejected: func(row groupRow) {
		sum := &c.otherGroups
		sum.lag, sum.pending, sum.consumers = sum.lag+row.lag, sum.pending+row.pending, sum.consumers+row.consumers
		sum.oldestMs, sum.abandoned = max(sum.oldestMs, row.oldestMs), sum.abandoned+row.abandoned
	}}
	return c
}

// compareStreams puts declared streams first, then the greatest backlog, then the largest.
func compareStreams(a, b streamRow) int {
	return cmp.Or(cmp.Compare(oneIf(b.declared), oneIf(a.declared)), cmp.Compare(b.backlog, a.backlog),
		cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.name, b.name))
}

// compareGroups puts those of declared streams first, then the greatest backlog, then the busiest.
func compareGroups(a, b groupRow) int {
	return cmp.Or(cmp.Compare(oneIf(b.declared), oneIf(a.declared)), cmp.Compare(b.lag+b.pending, a.lag+a.pending),
		cmp.Compare(b.totals.Delivered, a.totals.Delivered), cmp.Compare(a.stream, b.stream), cmp.Compare(a.name, b.name))
}

func (s *walker) collectSeries(declared map[string]bool) (*seriesSet, error) {
	c := newSeriesSet()
	var streams []streamRow
	var groups []groupRow
	return c, s.scan(func(names []string) error {
		streams, groups = streams[:0], groups[:0]
		err := s.walk(names, func(stream string, info core.StreamInfo) {
			streams = append(streams, streamRow{stream, declared[stream], 0, info.Len, info.Bytes, info.Delayed, info.EntriesAdded})
		}, func(tx *broker.Tx, stream, group string) error {
			g, err := tx.Group(stream, group)
			if err == nil {
				totals, _ := tx.GroupTotals(stream, group) // the group exists
				row := groupRow{stream, group, declared[stream], g.Lag, int64(g.Pending), int64(g.Consumers), oldestPending(g, tx.Now()), g.Abandoned, g.TrimmedUnread, totals}
				groups = append(groups, row)
				streams[len(streams)-1].backlog += row.lag + row.pending
			}
			return err
		})
		for _, row := range streams {
			c.streams.add(row)
		}
		for _, row := range groups {
			c.groups.add(row)
		}
		c.streamCount, c.groupCount = c.streamCount+len(streams), c.groupCount+len(groups)
		return err
	})
}

// declared returns the streams that broker.yaml names.
func (s *service) declared() map[string]bool {
	declared := map[string]bool{}
	for _, stream := range s.b.Config().Streams {
		declared[stream.Name] = true
		for _, g := range stream.Groups {
			declared[cmp.Or(g.Policy.DeadLetter, stream.Name)] = true
		}
	}
	for _, state := range s.bridges.States() {
		for _, route := range state.Routes {
			declared[route.Stream] = true
		}
	}
	return declared
}
