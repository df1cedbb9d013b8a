package jetstream

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// putConsumer creates or updates a consumer.
func (r *request) putConsumer() (any, error) {
	action, asked, err := r.consumerConfig()
	if err != nil {
		return nil, err
	}
	name := protocol.UnescapeName(asked.Name)
	err = r.do(func(tx *broker.Tx) error {
		if err := r.js.streamNote(tx, r.stream).Config.ConsumerLimits.applyTo(&asked); err != nil {
			return err
		}
		c, missing := r.js.consumer(tx, r.stream, name)
		if missing == nil && c.view != nil && c.owner != r.user && !asked.isView() && r.user.Has(broker.Consume, r.stream) {
			c.end(tx) // a reader's view must not keep workers from using the name
			c, missing = r.js.consumer(tx, r.stream, name)
		}
		var from start
		if errors.Is(missing, core.ErrNoGroup) && action != "update" {
			from, err = startOf(tx.Unchecked(), r.stream, &asked) // only a position is read
			if err != nil {
				return err
			}
			c, missing = r.js.consumer(tx, r.stream, name) // startOf may have released the lock
		}
		tx.Isolate()
		switch {
		case missing == nil:
			return c.update(tx, asked, action == "create")
		case !errors.Is(missing, core.ErrNoGroup):
			return missing
		case action == "update":
			return errNotCreated
		}
		return c.create(tx, asked.withDefaults(), from)
	})
	if err != nil {
		return nil, err
	}
	// A push consumer starts only now, so that its backlog cannot hold up the answer or change what that says.
	if asked.DeliverSubject != "" {
		r.afterAnswer = func(tx *broker.Tx) {
			if c, err := r.js.consumer(tx, r.stream, name); err == nil {
				c.bind(tx)
			}
		}
	}
	return r.describeConsumer(name, true)
}

func (r *request) consumerConfig() (action string, c consumerConfig, _ error) {
	var asked struct {
		Stream string          `json:"stream_name"`
		Config json.RawMessage `json:"config"`
		Action string          `json:"action"`
	}
	if err := cmp.Or(decode(r.body, &asked, badRequest, "pedantic"), decode(asked.Config, &c, badConsumer)); err != nil {
		return "", c, err
	}
	c.DeliverPolicy, c.AckPolicy, c.Metadata = cmp.Or(c.DeliverPolicy, deliverAll), cmp.Or(c.AckPolicy, ackNone), ownMetadata(c.Metadata)
	if r.consumerName != "" {
		c.Name = c.Durable // the subject's name replaces any other
	}
	name := cmp.Or(c.Durable, c.Name, r.consumerName, rand.Text()[:8])
	switch err := c.check(); {
	case asked.Stream != r.streamName:
		return "", c, errStreamName
	case asked.Config == nil || !slices.Contains([]string{"", "create", "update"}, asked.Action):
		return "", c, badRequest.with("the request needs a config, and an action of create, update or none")
	case err != nil:
		return "", c, err
	case r.consumerName != "" && name != r.consumerName:
		return "", c, errConsumerName
	case r.filter != "" && r.filter != c.FilterSubject:
		return "", c, &apiError{400, 10131, "Consumer create request did not match filtered subject from create subject"}
	}
	c.Name = protocol.EscapeName(protocol.UnescapeName(name))
	if c.Durable != "" {
		c.Durable = c.Name
	}
	if c.PauseUntil = c.PauseUntil.UTC(); c.StartTime != nil {
		*c.StartTime = c.StartTime.UTC()
	}
	return asked.Action, c, nil
}

// start is where a consumer begins. A view uses only the Ordinal of the Position.
type start struct {
	core.Position
	latest *core.Latest // if not nil, it begins with these entries instead
}

// startOf returns where a new consumer begins. It may release the shard's lock.
func startOf(tx *core.Tx, stream string, c *consumerConfig) (from start, err error) {
	var first core.Entry
	switch c.DeliverPolicy {
	case deliverAll:
		return from, nil
	case lastPerSubject:
		from.latest, err = tx.LastOfEach(stream, c.filters(), 0)
		return from, err
	case fromTime:
		// A time from a clock includes its whole millisecond. An entry's own timestamp starts exactly at that entry.
		var id core.ID
		if ms := c.StartTime.UnixMilli(); ms > 0 {
			id.Ms = uint64(ms)
		}
		if rest := time.Duration(c.StartTime.Nanosecond()) % time.Millisecond; rest < time.Microsecond {
			id.Seq = uint64(rest)
		}
		if before, ok := id.Previous(); ok {
			from.After = before
			from.Ordinal, err = tx.OrdinalAfter(stream, before)
		}
		if info, _ := tx.Stream(stream); info.LastID.Less(from.After) {
			from.After = info.LastID // for a client whose clock is ahead
		}
		return from, err
	case deliverLast:
		first, err = tx.Last(stream, c.filters())
	case fromSequence:
		first, err = entryFrom(tx, stream, c.StartSequence)
	}
	info, _ := tx.Stream(stream)
	from.Ordinal, from.End = cmp.Or(c.StartSequence, first.Ordinal, info.NextOrdinal), first.Ordinal == 0
	from.After, _ = first.ID.Previous()
	return from, err
}

func (from start) newView(tx *core.Tx, stream string, filters []string) (*core.View, error) {
	if from.latest != nil {
		return tx.NewLastView(from.latest)
	}
	return tx.NewView(stream, from.Ordinal, filters)
}

func (c *consumer) create(tx *broker.Tx, config consumerConfig, from start) error {
	user, settings := tx.User(), c.js.streamNote(tx, c.stream)
	asView := config.isView() && !settings.dropsUnwanted(tx, c.stream) // such a stream keeps messages only for groups
	if config.DeliverSubject != "" && !config.InMemory && user.Has(broker.Consume, c.stream) {
		asView = false // its subscriber would not notice that a restart has removed it
	}
	if err := cmp.Or(c.mayUse(user, asView), c.checkDeliverSubject(tx, config.DeliverSubject)); err != nil {
		return err
	}
	js, next := c.js, consumerNote{Created: now(tx), Native: true, Config: config, Maker: user.Name()}
	if config.DeliverSubject != "" {
		next.Sender = user.Name()
	}
	limit := settings.Config.MaxConsumers
	if limit > 0 && int64(len(js.consumerNames(tx, c.stream))) >= limit || asView && js.views >= maxViews {
		return errTooMany
	}
	note, err := noteOf(next)
	if err = cmp.Or(err, c.checkStream(tx, &config)); err != nil {
		return err
	} else if asView {
		c.view, err = from.newView(tx.Unchecked(), c.stream, config.filters()) // mayUse allows Consume too
		if err != nil {
			return err
		}
		info, _ := tx.Stream(c.stream)
		c.streamNumber, c.owner, c.note = info.Number, user, &next
		js.views++
		c.reschedule(tx)
		return nil
	} else if err = tx.CreateGroup(c.stream, c.name, core.GroupOptions{Start: from.Position}); err != nil {
		return err
	}
	// A group's first settings are part of creating it, and do not need Manage.
	tx.As(nil, func() {
		err = cmp.Or(c.apply(tx, &config, &consumerConfig{}, note), c.pauseGroup(tx, config.PauseUntil))
		if err == nil && from.latest != nil {
			err = tx.StartAtLastOfEach(c.stream, c.name, from.latest)
		}
	})
	return err
}

// checkDeliverSubject checks that the user may have messages sent to a subject, which may be "". An inbox needs
// no right, unless a stream captures it or another user's consumer delivers to it.
func (c *consumer) checkDeliverSubject(tx *broker.Tx, to string) error {
	if to == "" {
		return nil
	}
	stream, captured := tx.Unchecked().Capturer(to)
	taken := slices.ContainsFunc(c.js.pushers[to], func(other *consumer) bool { return other.note.Sender != tx.User().Name() })
	if err := tx.User().MayPublish(to); err != nil && (captured || taken || protocol.InboxToken(to) == "") {
		return err
	} else if captured && stream == c.stream {
		return &apiError{400, 10081, "consumer deliver subject forms a cycle"}
	} else if captured && slices.Contains(tx.Unchecked().Subjects(stream), to) { // to nats-server, that stream is a listener
		return badConsumer.unsupported("delivering into another stream")
	} else if len(c.js.pushers[to]) >= maxSharingSubject {
		return errTooMany
	}
	return nil
}

func (c *consumer) update(tx *broker.Tx, asked consumerConfig, onlyIfSame bool) error {
	if err := c.mayUse(tx.User(), c.view != nil); err != nil {
		return err
	}
	present, next, mayChange := c.config(tx), *c.note, tx.May(broker.Manage, c.stream)
	asked.InMemory, asked.PauseUntil, asked.Durable = present.InMemory, present.PauseUntil, cmp.Or(asked.Durable, present.Durable)
	next.Config = asked.withDefaults()
	if !next.Native {
		next.Config = asked.over(&present)
		if asked.Inactivity > 0 {
			return badConsumer.unsupported("inactive_threshold on a group that was not made over NATS")
		} else if !slices.Equal(next.Config.filters(), present.filters()) {
			return badConsumer.unsupported("a filter on a group that was not made over NATS, which would bind its other members")
		} else if !onlyIfSame && mayChange == nil && asked.AckPolicy != ackNone {
			next.Config.AckWait = cmp.Or(next.Config.AckWait, defaultAckWait) // a lost worker's messages must come back
		}
	}
	if sameJSON(next.Config, present) {
		return nil
	} else if onlyIfSame {
		return errConsumerExists
	}
	moves := next.Config.DeliverSubject != present.DeliverSubject
	fixed := next.Config.checkUpdate(&present, next.Native)
	if c.bind(tx); moves && fixed == nil && c.bound() {
		// Workers that start together each propose an inbox. After this error, clients join the one that has won.
		return &apiError{400, 10013, "consumer name already in use"}
	} else if moves && mayChange == nil {
		next.Sender, mayChange = tx.User().Name(), c.checkDeliverSubject(tx, next.Config.DeliverSubject)
	}
	note, err := noteOf(next)
	if err = cmp.Or(mayChange, err, fixed, c.checkStream(tx, &next.Config)); err != nil {
		return err
	} else if c.view == nil {
		if moves && present.DeliverSubject != "" {
			c.requeuePending(tx) // what was sent to the former subject has no listener left
		}
		if err = c.apply(tx, &next.Config, &present, note); err != nil || slices.Equal(next.Config.filters(), present.filters()) {
			return err
		}
		return c.js.dropUnwanted(tx, c.stream)
	}
	view := c.view
	if !slices.Equal(next.Config.filters(), present.filters()) {
		view, err = tx.NewView(c.stream, view.Next(), next.Config.filters())
	}
	if err == nil {
		c.view, c.note = view, &next
		c.wake(tx)
		c.reschedule(tx)
	}
	return err
}

// requeuePending makes the entries that NATS clients hold due at once.
func (c *consumer) requeuePending(tx *broker.Tx) {
	_, _ = tx.Unchecked().RemoveConsumer(c.stream, c.name, natsReader, false) // without that consumer, none are held
}

// apply stores a group's settings, which the caller has validated.
func (c *consumer) apply(tx *broker.Tx, next, present *consumerConfig, note string) error {
	policy, _ := tx.Policy(c.stream, c.name)
	if next.AckPolicy != ackNone {
		policy.MaxDeliveries, policy.MaxPending = max(next.MaxDeliver, 0), max(next.MaxAckPending, 0)
		if next.AckWait != present.AckWait || !slices.Equal(next.BackOff, present.BackOff) {
			ackWait, backoff := next.waits()
			if policy.AckWait > 0 || backoff != nil { // otherwise keep a backoff that JetStream could not show
				policy.Backoff, policy.BackoffLast = backoff, backoff != nil
			}
			policy.AckWait = ackWait
		}
	}
	err := cmp.Or(tx.SetPolicy(c.stream, c.name, policy), tx.SetFilter(c.stream, c.name, next.filters()),
		tx.SetGroupNote(c.stream, c.name, settingsNote, note), c.refresh(tx))
	c.activeAt = tx.Now()
	if err == nil {
		c.reschedule(tx)
	}
	return err
}

// checkStream checks a configuration against the stream's. It enforces JetStream's rule that each message of a work
// queue has one consumer.
func (c *consumer) checkStream(tx *broker.Tx, config *consumerConfig) error {
	switch stream, _ := c.js.streamConfig(tx, c.stream); {
	case config.Replicas > max(stream.Replicas, 1):
		return &apiError{400, 10126, "consumer config replica count exceeds parent stream"}
	case stream.Retention != asWorkQueue:
		return nil
	case config.AckPolicy == ackNone && config.DeliverSubject == "":
		return &apiError{400, 10084, "consumer in pull mode requires explicit ack policy on workqueue stream"}
	case config.AckPolicy != ackExplicit:
		return &apiError{400, 10098, "workqueue stream requires explicit ack"}
	case config.DeliverPolicy != deliverAll:
		return &apiError{400, 10101, "consumer must be deliver all on workqueue stream"}
	}
	groups, _ := tx.GroupNames(c.stream)
	for _, group := range groups {
		others, _ := tx.Filter(c.stream, group)
		overlaps := func(own string) bool {
			return others == nil || slices.ContainsFunc(others, func(other string) bool { return subject.Overlap(own, other) })
		}
		if filters := config.filters(); group == c.name {
			continue
		} else if len(filters) == 0 {
			return &apiError{400, 10099, "multiple non-filtered consumers not allowed on workqueue stream"}
		} else if slices.ContainsFunc(filters, overlaps) {
			return &apiError{400, 10100, "filtered consumer not unique on workqueue stream"}
		}
	}
	return nil
}
