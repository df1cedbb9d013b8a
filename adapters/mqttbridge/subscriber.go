package mqttbridge

import (
	"context"
	"sync"
	"time"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// dropsLag is how long after a login the remote may take to report the messages that it dropped before the login.
const dropsLag = 30 * time.Second

// subscriber runs the in routes.
type subscriber struct {
	b        *broker.Broker
	log      *bridge.Log
	keys     *keys
	remote   *remote
	session  *session
	filters  *filters
	retained retained
	drops    *drops
	inbound  *bridge.Inbound // set while the adapter serves
}

func newSubscriber(b *broker.Broker, log *bridge.Log, k *keys, r *remote) (*subscriber, error) {
	s := &subscriber{b: b, log: log, keys: k, remote: r, retained: newRetained(k, rememberedTopics)}
	return s, b.Do(context.Background(), func(tx *broker.Tx) (err error) {
		if s.session, err = loadSession(tx, b, log, k); err != nil {
			return err
		}
		s.drops = loadDrops(tx, s.session)
		s.filters, err = loadFilters(tx, b, log, k)
		return err
	})
}

func (s *subscriber) run(ctx context.Context, up func()) error {
	s.inbound.WaitRoom(ctx) // or the answer to the login would not be read
	r := newReceiver(ctx, s)
	defer r.shut(nil)
	c, err := s.remote.connect(ctx, s.keys.ClientID, r.receive, s.inbound.WaitRoom)
	if err != nil {
		return err
	}
	defer c.close()
	defer context.AfterFunc(c.Context(), func() { r.shut(c.Cause()) })()
	err = s.session.loggedIn(c.resumed)
	if !c.resumed {
		r.endBacklog()
	}
	close(r.loggedIn)

	if err == nil {
		err = s.filters.subscribe(r.open, c)
	}
	if err == nil && len(s.keys.In) > 0 {
		err = s.drops.subscribe(r.open, c, s.filters.wanted)
	}
	var running sync.WaitGroup
	if err == nil {
		up()
		running.Go(func() { r.afterBacklog(c) })
		s.drops.saveUntil(r.open, r.dropped)
	}
	r.stopTaking(err)
	running.Wait()
	s.inbound.Drain(c.Context())
	return context.Cause(r.open)
}

// afterBacklog does what must wait until the remote has sent all that it had queued.
func (r *receiver) afterBacklog(c *connection) {
	if !r.awaitBacklog(c) {
		return
	}
	if len(*r.session.former.Load()) > 0 || len(r.keys.In) == 0 {
		r.session.forgetFormer()
	}
	if !r.endBacklog() {
		select {
		case <-r.dropped:
			if !r.awaitBacklog(c) {
				return
			}
		case <-time.After(dropsLag):
			return
		case <-r.open.Done():
			return
		}
	}
	// The latest retained messages were dropped or overtaken, so they are asked for again.
	if err := r.filters.subscribe(r.open, c); err != nil {
		r.stopTaking(err)
	}
}

// awaitBacklog returns true once every message so far is acknowledged and the remote sends no more. It makes two round
// trips, since a remote may answer a ping before it sends from its queue.
func (r *receiver) awaitBacklog(c *connection) bool {
	for backoff := (bridge.Backoff{}); ; {
		r.inbound.Drain(r.open)
		acks := c.socket.acks.Load()
		for range 2 {
			if !c.socket.roundTrip(r.open) {
				return false
			}
		}
		if c.socket.deliveries.Load() == acks {
			return true
		}
		if !backoff.Wait(r.open) {
			return false
		}
	}
}
