package admin

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/version"
)

// mostBacklogs is how many subscribers of each kind have series of their own.
const mostBacklogs = 20

// metrics waits for no commit, since metrics are needed most when the disk has stalled.
func (r *request) metrics() (any, error) {
	out := &scrape{descs: map[string]*prometheus.Desc{}}
	if r.service != nil {
		if err := r.scrapeData(out); err != nil {
			return nil, err
		}
	}
	out.gauge("build_info", "Always 1.", 1, "version", version.String())
	out.addActivity(r.b.Activity())
	out.gauge("disk_used_bytes", "Size of the files in the data directory.", float64(r.b.DiskUsed()))
	clientMemory, drops := r.b.ClientMemory()
	out.gauge("client_memory_bytes", "Unsent output and half-read input, which max_client_memory limits.", float64(clientMemory))
	out.counter("client_memory_drops", "Clients dropped at max_client_memory.", drops)
	if r.cluster != nil {
		out.addCluster(r.cluster.Status())
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(out, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(r.w, r.http)
	return nil, nil
}

// scrapeData adds the metrics that need the data. In a cluster, only the leader has them.
func (r *request) scrapeData(out *scrape) error {
	var totals core.Totals
	var values core.ValueTotals
	var storage broker.StorageInfo
	var counters map[string]int64
	var backlogs []broker.Backlogs
	s := walker{b: r.service.b, ctx: r.ctx} // a monitor has no right to any stream
	c, err := s.collectSeries(r.service.declared())
	if err == nil {
		err = s.turn(func(tx *broker.Tx) {
			totals, storage, counters, backlogs = tx.Totals(), tx.Storage(), tx.Counters(), tx.Backlogs(mostBacklogs)
			values = tx.ValueTotals()
		})
	}
	if err != nil {
		return err
	}
	out.addTotals(totals)
	out.addStorage(storage)
	out.addSeries(c)
	for kind, n := range map[string]int{"string": values.Strings, "hash": values.Hashes, "zset": values.SortedSets} {
		out.gauge("values", "Strings, hashes and sorted sets.", float64(n), "type", kind)
	}
	for _, kind := range backlogs {
		out.addBacklogs(kind)
	}
	for counter, n := range counters {
		out.counter("adapter_events", "What adapters count, such as refused or dropped messages.", n, "event", label(counter))
	}
	for _, state := range r.service.bridges.States() {
		out.addBridge(state)
	}
	return nil
}

func (s *scrape) addTotals(t core.Totals) {
	s.counter("appended", "Entries added to streams.", t.Appended)
	s.addGroupTotals("", t.GroupTotals)
}

func (s *scrape) addGroupTotals(prefix string, t core.GroupTotals, with ...string) {
	s.counter(prefix+"delivered", "Entries handed to consumers.", t.Delivered, with...)
	s.counter(prefix+"redelivered", "Deliveries of entries that were due again or claimed.", t.Redelivered, with...)
	s.counter(prefix+"acked", "Pending entries acknowledged.", t.Acked, with...)
	s.counter(prefix+"dead_lettered", "Entries moved to a dead-letter stream.", t.DeadLettered, with...)
}

func (s *scrape) addStorage(info broker.StorageInfo) {
	s.counter("abandoned", "Entries given up by groups without a dead-letter stream.", info.Abandoned)
	s.counter("dropped_unacked", "Entries that retention removed before every group had acknowledged them.", info.DroppedUnacked)
	s.gauge("cache_bytes", "Memory of entries that a block file has.", float64(info.Cached))
	s.gauge("unwritten_bytes", "Memory of entries that only the log has.", float64(info.Unwritten))
	s.gauge("block_files", "Block files.", float64(info.BlockFiles))
	s.gauge("block_file_bytes", "Size of the block files.", float64(info.BlockBytes))
	s.counter("checkpoints", "Checkpoints written.", info.Checkpoints)
	s.gauge("checkpoint_longest_pause_seconds", "The longest that planning a checkpoint has kept all else waiting.", info.LongestPause.Seconds())
	s.gauge("disk_full", "1 while appends are refused for want of disk.", oneIf(info.Refusal != ""))
	for _, m := range info.Limited {
		s.gauge("memory_used_bytes", "Memory that counts towards a limit.", float64(m.Used), "limit", m.Key)
		s.gauge("memory_limit_bytes", "The limit, at which requests that need more memory are refused.", float64(m.Limit), "limit", m.Key)
		s.counter("memory_refusals", "Requests refused at the limit.", m.Refusals, "limit", m.Key)
	}
}

func (s *scrape) addBacklogs(all broker.Backlogs) {
	s.gauge("backlogs", "Subscribers with stored messages that they have yet to acknowledge.", float64(all.Count), "kind", all.Kind)
	add := func(name string, messages, bytes int64) {
		s.gauge("backlog_messages", "Messages stored for a subscriber.", float64(messages), "kind", all.Kind, "name", name)
		s.gauge("backlog_bytes", "Size of the messages stored for a subscriber.", float64(bytes), "kind", all.Kind, "name", name)
	}
	for _, b := range all.Largest {
		add(label(b.Name), b.Messages, b.Bytes)
		all.Messages, all.Bytes = all.Messages-b.Messages, all.Bytes-b.Bytes
	}
	add(otherLabel, all.Messages, all.Bytes)
}

func (s *scrape) addActivity(a broker.Activity) {
	for adapter, n := range a.Connections {
		s.gauge("connections", "Open connections.", float64(n), "adapter", label(adapter))
	}
	s.counter("failed_logins", "Logins that failed or were not tried.", a.FailedLogins)
	s.counter("log_written_bytes", "Changes written to the log.", a.Logged)
	if a.FreeDisk >= 0 {
		s.gauge("disk_free_bytes", "Free space on the data's disk.", float64(a.FreeDisk))
	}
	buckets := map[float64]uint64{}
	for bound, n := range a.SyncsWithin {
		buckets[bound.Seconds()] = uint64(n)
	}
	desc := prometheus.NewDesc("weir_sync_duration_seconds", "Time to make the log durable.", nil, nil)
	s.samples = append(s.samples, prometheus.MustNewConstHistogram(desc, uint64(a.Syncs), a.SyncTime.Seconds(), buckets))
}

func (s *scrape) addBridge(state bridge.State) {
	of := labels{"type", state.Type, "bridge", state.Name}
	s.gauge("bridge_connected", "1 while all of a bridge's connections are up.", oneIf(state.Connected), of...)
	s.counter("bridge_disconnects", "Times that a connected bridge has lost a connection.", state.Disconnects, of...)
	for _, route := range state.Routes {
		group := route.Group
		if group != "" {
			group = label(group)
		}
		with := append(labels{"direction", direction(route), "stream", label(route.Stream), "group", group}, of...)
		s.counter("bridge_carried", "Messages stored here or taken by the remote.", route.Carried, with...)
		s.counter("bridge_dropped", "Messages dropped, skipped or set aside.", route.Dropped, with...)
		if direction(route) == "in" {
			s.counter("bridge_gaps", "Occasions on which a route missed messages, or may have.", route.Gaps, with...)
			s.counter("bridge_lost", "Messages that a route missed, where their number is known.", route.Lost, with...)
		}
	}
}

func (s *scrape) addSeries(c *seriesSet) {
	s.gauge("streams", "Streams.", float64(c.streamCount))
	s.gauge("groups", "Consumer groups.", float64(c.groupCount))
	for _, row := range c.streams.sorted() {
		s.addStream(row, "stream", label(row.name))
		s.counter("stream_appended", "Entries ever added to a stream.", row.added, "stream", label(row.name))
	}
	if c.streamCount > mostSeries {
		s.addStream(c.otherStreams, "stream", otherLabel)
	}
	for _, row := range c.groups.sorted() {
		with := labels{"stream", label(row.stream), "group", label(row.Name)}
		s.addGroup(&row.groupRow, with...)
		s.gauge("group_paused", "1 while a group is paused.", oneIf(row.Paused), with...)
		s.addGroupTotals("group_", row.totals, with...)
		s.counter("group_trimmed_unread", "Entries that a trim, a delete or retention removed before the group was given them.", row.TrimmedUnread, with...)
	}
	if c.groupCount > mostSeries {
		s.addGroup(&c.otherGroups, "stream", otherLabel, "group", otherLabel)
	}
}

func (s *scrape) addStream(row streamRow, with ...string) {
	s.gauge("stream_entries", "Entries in a stream.", float64(row.length), with...)
	s.gauge("stream_bytes", "Size of a stream's entries.", float64(row.bytes), with...)
	s.gauge("stream_delayed", "Entries waiting to be appended.", float64(row.delayed), with...)
}

func (s *scrape) addGroup(row *groupRow, with ...string) {
	s.gauge("group_lag", "Entries that a group has yet to be given.", float64(row.Lag), with...)
	s.gauge("group_held", "Entries of the lag that wait for an earlier one with the same key.", float64(row.Held), with...)
	s.gauge("group_pending", "Entries delivered and not acknowledged.", float64(row.Pending), with...)
	s.gauge("group_waiting", "Pending entries that wait for a backoff or delay to end.", float64(row.Waiting), with...)
	s.gauge("group_given_up", "Pending entries that were given up, and that the dead-letter stream has yet to take.", float64(row.GivenUp), with...)
	s.gauge("group_abandoned", "Entries in the stream that the group gave up without a dead-letter stream.", float64(row.Abandoned), with...)
	s.gauge("group_consumers", "Consumers in a group.", float64(row.Consumers), with...)
	s.gauge("group_oldest_pending_seconds", "Age of the oldest pending entry.", float64(row.pendingAge)/1000, with...)
	s.gauge("group_backlog_age_seconds", "Age of the oldest entry not yet acknowledged, delivered or not.", float64(row.backlogAge)/1000, with...)
}
