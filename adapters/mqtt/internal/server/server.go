package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The counters that INFO shows.
const (
	countOverflow  = "mqtt_overflow_messages"
	countDropped   = "mqtt_dropped_messages"
	countExpired   = "mqtt_expired_messages"
	countUnacked   = "mqtt_abandoned_messages"
	countOversized = "mqtt_oversized_entries"
	countRefused   = "mqtt_refused_requests"
	countPostponed = "mqtt_postponed_messages"
)

const (
	// With more than manyConnections, manyPackets from one client that start with an acknowledgement are long work.
	manyConnections = 256
	manyPackets     = 4
)

// Options is what all of a broker's listeners have in common.
type Options struct {
	// MaxQueued and MaxQueuedBytes limit the backlog of each session and share. 0 means no limit.
	MaxQueued, MaxQueuedBytes int64
	// MaxSessionExpiry is the most seconds that a session lasts without a connection. 0 means no limit.
	MaxSessionExpiry uint32
	// MaxInflight is the window of a client that states no Receive Maximum.
	MaxInflight int
	// SysInterval is the time between two updates of the figures under $SYS.
	SysInterval time.Duration
}

func (o Options) limitsBacklogs() bool { return o.MaxQueued != 0 || o.MaxQueuedBytes != 0 }

// Server serves the connections of all of a broker's listeners. It is safe for concurrent use.
type Server struct {
	broker    *broker.Broker
	opts      Options
	log       *logger
	maxPacket int
	state     *shardState // may be used only inside a Tx, except for its atomic counters
	// longWork is a semaphore for each Tx that runs many acknowledgements, or reads a backlog or many retained messages.
	// When thousands of clients have such work they wait here, and not for the shard's lock. It has one place: with
	// more, an event loop would wait for all of them again before each client that it serves.
	longWork    chan struct{}
	connections atomic.Int32
}

// shardState is the MQTT data of one shard. The shard's lock guards it, and every session, attachment, subscription,
// share and queue in it, because they change in the same steps as the stored state that they describe.
type shardState struct {
	opts Options
	log  *logger

	sessions map[string]*session // by client ID
	audience *broker.Audience[subscriber]
	sharer   *broker.Sharer[*message]
	shares   map[string]*share  // by name
	fanouts  map[string]*fanout // by filter
	queues   map[uint64]*queue  // by number
	serial   uint64             // the last result of nextSerial
	leases   int                // how many are stored
	retained retainedTree
	levels   int // in all filters and retained topics
	routing  routing
	sys      sysTree
	// Work that route has left to later steps: sending to clients, and removing sessions' expired messages.
	sends, expiries taskQueue
}

// Open loads the stored sessions. Clients that were connected when the broker last stopped count as lost now.
func Open(b *broker.Broker, opts Options) (*Server, error) {
	log := &logger{Logger: b.Logger().With("adapter", "mqtt")}
	st := &shardState{
		opts: opts, log: log,
		sessions: map[string]*session{}, shares: map[string]*share{}, fanouts: map[string]*fanout{}, queues: map[uint64]*queue{},
		sys: sysTree{started: time.Now(), watchers: map[*session]struct{}{}},
	}
	st.audience, st.sharer = broker.NewAudience(st.route), broker.NewSharer[*message](b)
	err := b.Do(context.Background(), func(tx *broker.Tx) error {
		for _, counter := range []string{countOverflow, countDropped, countExpired, countUnacked, countOversized, countRefused, countPostponed} {
			tx.Count(counter, 0)
		}
		err := st.load(tx, b)
		if err == nil {
			tx.AddKeeper(st)
		}
		return err
	})
	return &Server{
		broker: b, opts: opts, log: log, maxPacket: maxPacketSize(b.Config().Limits.MaxEntrySize), state: st,
		longWork: make(chan struct{}, 1),
	}, err
}

var errStateFull = fmt.Errorf("%w: sessions, subscriptions and retained topics have reached their limit", core.ErrFull)

// admit returns an error unless the stored state has room for an item of size bytes.
func admit(tx *broker.Tx, size int) error {
	if tx.StateRoom()-size < stateReserve {
		return errStateFull
	}
	return nil
}

// admitLevels returns an error unless memory has room for a filter or retained topic with that many levels.
func (st *shardState) admitLevels(levels int) error {
	if st.levels+levels > maxLevels {
		return errStateFull
	}
	return nil
}

// putState stores an item that has been admitted, or that cannot be refused and so may use the reserve.
func putState(tx *broker.Tx, key, value string) {
	if err := tx.SetState(key, value); err != nil {
		tx.Lost(countDropped, "a change to an MQTT session will not survive a restart", "cause", err)
	}
}

// schedule starts a timer that acts for the broker. The stored state's timers must not depend on the client that
// happened to start them, since they are also started when the state is loaded.
func schedule(tx *broker.Tx, at int64, run func(*broker.Tx)) (timer *broker.Timer) {
	tx.As(nil, func() { timer = tx.Schedule(at, run) })
	return timer
}

// logger limits the warnings that clients can cause. It is safe for concurrent use.
type logger struct {
	*slog.Logger
	second, warnings atomic.Int64 // the current second, and the warnings in it
}

// warnLimited logs a warning, unless there have been too many in this second.
func (l *logger) warnLimited(text string, attrs ...any) {
	if second := time.Now().Unix(); l.second.Swap(second) != second {
		l.warnings.Store(0)
	}
	if l.warnings.Add(1) <= warningsPerSecond {
		l.Warn(text, attrs...)
	}
}

// clip keeps a client's text short enough for a log.
func clip(text string) string { return text[:min(len(text), 200)] }
