// Package server is an MQTT server on a broker's subjects, groups and hidden streams.
//
// All its state is guarded by the broker's lock: it is touched only inside a Tx,
// except where a field says otherwise. An operation of the Tx that reads the disk
// before the step's first change lets others run, as does Step, so a connection may
// have ended by the time that either returns.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The counters, which INFO shows.
const (
	countOverflow  = "mqtt_overflow_messages"
	countDropped   = "mqtt_dropped_messages"
	countExpired   = "mqtt_expired_messages"
	countUnacked   = "mqtt_abandoned_messages"
	countPassed    = "mqtt_oversized_entries"
	countRefused   = "mqtt_refused_requests"
	countPostponed = "mqtt_postponed_messages"
)

// Options is what all of a broker's listeners have in common.
type Options struct {
	// MaxQueued and MaxQueuedBytes bound the backlog of each session and share, unless they are 0.
	MaxQueued, MaxQueuedBytes int64
	// MaxSessionExpiry, unless it is 0, is the most seconds that a session lasts without a connection.
	MaxSessionExpiry uint32
	// MaxInflight is the window of a client that states no Receive Maximum.
	MaxInflight int
}

// Server has the sessions of all of a broker's listeners.
type Server struct {
	b         *broker.Broker
	opts      Options
	logger    *slog.Logger
	maxPacket int
	// logged counts the warnings in the second loggedAt. They need no lock.
	logged, loggedAt atomic.Int64

	sessions map[string]*session
	audience *broker.Audience[tap]
	shares   map[string]*share // by name
	feeds    map[string]*feed  // by filter
	queues   map[uint64]*queue // by number
	serial   uint64            // the last that nextSerial gave
	leases   int               // those that are stored
	retained retainedTree
	levels   int // of all filters and retained topics
	schedule schedule
	routing  routing
	names    mqtttopic.Mapper
}

// Open loads what the broker has stored. Clients that were connected when it last
// stopped count as lost now.
func Open(b *broker.Broker, opts Options) (*Server, error) {
	srv := &Server{
		b: b, opts: opts, logger: b.Logger().With("adapter", "mqtt"), maxPacket: maxPacketSize(b.Config().Limits.MaxEntrySize),
		sessions: map[string]*session{}, shares: map[string]*share{}, feeds: map[string]*feed{}, queues: map[uint64]*queue{},
		schedule: schedule{b: b},
	}
	srv.audience = broker.NewAudience(srv.route)
	err := b.Do(context.Background(), func(tx *broker.Tx) error {
		for _, counter := range []string{countOverflow, countDropped, countExpired, countUnacked, countPassed, countRefused, countPostponed} {
			tx.Count(counter, 0)
		}
		err := srv.load(tx)
		if err == nil {
			tx.AddKeeper(srv)
			srv.schedule.timer = time.AfterFunc(0, srv.schedule.tick)
		}
		return err
	})
	return srv, err
}

var errStateFull = fmt.Errorf("%w: sessions, subscriptions and retained topics have reached their limit", core.ErrFull)

// admit returns an error unless the state may grow by an item of that many bytes.
func admit(tx *broker.Tx, size int) error {
	if tx.StateRoom()-size < stateReserve {
		return errStateFull
	}
	return nil
}

// admitLevels returns an error unless memory may grow by a filter or retained topic of that many levels.
func (srv *Server) admitLevels(levels int) error {
	if srv.levels+levels > maxLevels {
		return errStateFull
	}
	return nil
}

// put stores what has been admitted, or cannot be refused and so may use the reserve.
func put(tx *broker.Tx, key, value string) {
	if err := tx.SetState(key, value); err != nil {
		tx.Lost(countDropped, "a change to an MQTT session will not survive a restart", "cause", err)
	}
}
