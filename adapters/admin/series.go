package admin

import (
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// seriesSet has the streams and groups that get metrics of their own, and the sums of the others.
type seriesSet struct {
	streams      top[streamRow]
	groups       top[groupSeries]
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

type groupSeries struct {
	groupRow
	declared bool
}

func newSeriesSet() *seriesSet {
	c := new(seriesSet)
	c.streams = top[streamRow]{most: mostSeries, compare: compareStreams, rejected: func(row streamRow) {
		sum := &c.otherStreams
		sum.length, sum.bytes, sum.delayed = sum.length+row.length, sum.bytes+row.bytes, sum.delayed+row.delayed
	}}
	c.groups = top[groupSeries]{most: mostSeries, compare: compareGroups, rejected: func(row groupSeries) {
		sum := &c.otherGroups
		sum.Lag, sum.Pending, sum.Consumers = sum.Lag+row.Lag, sum.Pending+row.Pending, sum.Consumers+row.Consumers
		sum.Held, sum.Waiting, sum.GivenUp, sum.Abandoned = sum.Held+row.Held, sum.Waiting+row.Waiting, sum.GivenUp+row.GivenUp, sum.Abandoned+row.Abandoned
		sum.pendingAge, sum.backlogAge = max(sum.pendingAge, row.pendingAge), max(sum.backlogAge, row.backlogAge)
	}}
	return c
}

// compareStreams puts declared streams first, then the greatest backlog, then the largest.
func compareStreams(a, b streamRow) int {
	return cmp.Or(cmp.Compare(oneIf(b.declared), oneIf(a.declared)), cmp.Compare(b.backlog, a.backlog),
		cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.name, b.name))
}

// compareGroups puts those of declared streams first, then the greatest backlog, then the busiest.
func compareGroups(a, b groupSeries) int {
	return cmp.Or(cmp.Compare(oneIf(b.declared), oneIf(a.declared)), cmp.Compare(b.backlog(), a.backlog()),
		cmp.Compare(b.totals.Delivered, a.totals.Delivered), cmp.Compare(a.stream, b.stream), cmp.Compare(a.Name, b.Name))
}

func (s *walker) collectSeries(declared map[string]bool) (*seriesSet, error) {
	c := newSeriesSet()
	var streams []streamRow
	var groups []groupSeries
	return c, s.scan(func(names []string) error {
		streams, groups = streams[:0], groups[:0]
		err := s.walk(names, func(_ *broker.Tx, stream string, info core.StreamInfo) {
			streams = append(streams, streamRow{stream, declared[stream], 0, info.Len, info.Bytes, info.Delayed, info.EntriesAdded})
		}, func(tx *broker.Tx, stream, group string) error {
			row, err := readGroup(tx, stream, group)
			if err == nil {
				groups = append(groups, groupSeries{row, declared[stream]})
				streams[len(streams)-1].backlog += row.backlog()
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
