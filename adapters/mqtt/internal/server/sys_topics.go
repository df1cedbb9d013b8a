package server

import (
	"math"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/version"
)

// sysTopic is one figure under $SYS, with Mosquitto's name and format.
type sysTopic struct {
	name string
	// format returns the payload. An average keeps its state in the load.
	format func(*reading, *load) string
}

// reading is what the figures are made from.
type reading struct {
	*sysTree
	now                         time.Time
	sessions, retained, dropped int64
	stored                      amount
	heap, mostHeap              int64
}

// heapMetrics are the live objects, and then the rest of the address space that the heap has ever needed.
var heapMetrics = [...]string{
	"/memory/classes/heap/objects:bytes", "/memory/classes/heap/unused:bytes",
	"/memory/classes/heap/free:bytes", "/memory/classes/heap/released:bytes",
}

func (st *shardState) takeReading(tx *broker.Tx, now time.Time) *reading {
	kept, counters := tx.Hidden(messagesStream).Info(), tx.Counters()
	r := &reading{
		sysTree: &st.sys, now: now, sessions: int64(len(st.sessions)), retained: int64(len(st.retained.inOrder) - st.retained.gone),
		dropped: counters[countOverflow] + counters[countDropped], stored: amount{kept.Len, kept.Bytes},
	}
	for _, q := range st.queues {
		r.stored = r.stored.plus(q.size(tx))
	}
	var samples [len(heapMetrics)]metrics.Sample
	for i, name := range heapMetrics {
		samples[i].Name = name
	}
	metrics.Read(samples[:])
	for _, sample := range samples {
		r.mostHeap += int64(sample.Value.Uint64())
	}
	r.heap = int64(samples[0].Value.Uint64())
	return r
}

// load is an exponential moving average of how much a counter grows in a minute.
type load struct {
	perMinute float64
	counted   int64
}

// advance takes the counter's growth as even since the last call. So no work is needed while nobody reads the average.
func (l *load) advance(count int64, elapsed, window time.Duration) float64 {
	if elapsed > 0 {
		rate := float64(count-l.counted) / elapsed.Minutes()
		l.perMinute -= math.Expm1(-float64(elapsed)/float64(window)) * (rate - l.perMinute)
		l.counted = count
	}
	return l.perMinute
}

var sysTopics = listSysTopics()

func listSysTopics() (topics []sysTopic) {
	add := func(name string, format func(*reading, *load) string) {
		topics = append(topics, sysTopic{sysRoot + "/broker/" + name, format})
	}
	// Exporters take the third word for the version.
	versionText := "weir version " + version.String()
	add("version", func(*reading, *load) string { return versionText })
	add("uptime", func(r *reading, _ *load) string {
		return strconv.Itoa(int(r.now.Sub(r.started).Seconds())) + " seconds"
	})

	for _, figure := range []struct {
		names []string
		load  string // the name of its averages, if it has them
		count func(*reading) int64
	}{
		{[]string{"clients/total"}, "", func(r *reading) int64 { return r.sessions }},
		{[]string{"clients/connected", "clients/active"}, "", func(r *reading) int64 { return r.connected }},
		{[]string{"clients/disconnected", "clients/inactive"}, "", func(r *reading) int64 { return r.sessions - r.connected }},
		{[]string{"clients/maximum"}, "", func(r *reading) int64 { return r.mostConnected }},
		{[]string{"clients/expired"}, "", func(r *reading) int64 { return r.expired }},
		{[]string{"subscriptions/count"}, "", func(r *reading) int64 { return r.subscriptions }},
		{[]string{"shared_subscriptions/count"}, "", func(r *reading) int64 { return r.sharedSubscriptions }},
		{[]string{"retained messages/count"}, "", func(r *reading) int64 { return r.retained }},
		{[]string{"store/messages/count", "messages/stored"}, "", func(r *reading) int64 { return r.stored.messages }},
		{[]string{"store/messages/bytes"}, "", func(r *reading) int64 { return r.stored.bytes }},
		{[]string{"heap/current"}, "", func(r *reading) int64 { return r.heap }},
		{[]string{"heap/maximum"}, "", func(r *reading) int64 { return r.mostHeap }},
		{[]string{"messages/received"}, "messages/received", func(r *reading) int64 { return r.received.packets.Load() }},
		{[]string{"messages/sent"}, "messages/sent", func(r *reading) int64 { return r.sent.packets.Load() }},
		{[]string{"bytes/received"}, "bytes/received", func(r *reading) int64 { return r.received.bytes.Load() }},
		{[]string{"bytes/sent"}, "bytes/sent", func(r *reading) int64 { return r.sent.bytes.Load() }},
		{[]string{"publish/messages/received"}, "publish/received", func(r *reading) int64 { return r.received.publishes.Load() }},
		{[]string{"publish/messages/sent"}, "publish/sent", func(r *reading) int64 { return r.sent.publishes.Load() }},
		{[]string{"publish/messages/dropped"}, "publish/dropped", func(r *reading) int64 { return r.dropped }},
		{[]string{"publish/bytes/received"}, "", func(r *reading) int64 { return r.received.payload.Load() }},
		{[]string{"publish/bytes/sent"}, "", func(r *reading) int64 { return r.sent.payload.Load() }},
		{nil, "sockets", func(r *reading) int64 { return r.sockets.Load() }},
		{nil, "connections", func(r *reading) int64 { return r.connects }},
	} {
		for _, name := range figure.names {
			add(name, func(r *reading, _ *load) string { return strconv.FormatInt(figure.count(r), 10) })
		}
		if figure.load == "" {
			continue
		}
		for _, minutes := range []int{1, 5, 15} {
			add("load/"+figure.load+"/"+strconv.Itoa(minutes)+"min", func(r *reading, l *load) string {
				return strconv.FormatFloat(l.advance(figure.count(r), r.now.Sub(r.readAt), time.Duration(minutes)*time.Minute), 'f', 2, 64)
			})
		}
	}
	return topics
}
