package natsbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// resume reconciles the stored progress, the remote stream and the consumer. Afterwards, the consumer's next new
// message is the first that the route has not had.
func (p *puller) resume(ctx context.Context, up func()) error {
	var consumer *jetstream.ConsumerInfo // nil while there is none
	if found, err := p.js.Consumer(ctx, p.RemoteStream, p.consumer); err == nil {
		consumer = found.CachedInfo()
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("looking up consumer %q: %w", p.consumer, err)
	}
	stream, err := p.streamInfo(ctx) // after the consumer's, so that it is no older
	if err != nil {
		return err
	}
	p.created = stream.Created.UnixNano()
	m, err := p.reconcileProgress(ctx, stream, consumer)
	if err != nil {
		return err
	}
	if consumer == nil {
		if consumer, err = p.createConsumer(ctx, stream, m); err != nil {
			return fmt.Errorf("creating consumer %q: %w", p.consumer, err)
		}
	} else if c := consumer.Config; c.AckPolicy != jetstream.AckExplicitPolicy || c.HeadersOnly || len(c.FilterSubjects) > 0 || cmp.Or(c.FilterSubject, anySubject) != p.filter() {
		return fmt.Errorf("consumer %q must have explicit acks, payloads and the route's filter; mend or delete it", p.consumer)
	}
	if err := p.loadGaps(ctx, m); err != nil {
		return err
	}
	up()
	if err := p.catchUp(ctx, m.seq, deliveredUpTo(consumer)); err != nil {
		return err
	}
	if deliveredUpTo(consumer) > stream.State.LastSeq {
		// It would skip the messages that take the numbers in between.
		err := p.js.DeleteConsumer(ctx, p.RemoteStream, p.consumer)
		return cmp.Or(err, fmt.Errorf("consumer %q was ahead of its stream, and is made anew", p.consumer))
	}
	p.caughtUp = consumer.NumPending == 0
	p.next, p.batch = consumer.Delivered.Consumer+1, min(batchMessages, cmp.Or(consumer.Config.MaxRequestBatch, batchMessages))
	return nil
}

// deliveredUpTo returns the sequence number up to which a consumer has nothing new to deliver.
func deliveredUpTo(c *jetstream.ConsumerInfo) uint64 {
	if c.Delivered.Consumer == 0 && c.Config.OptStartSeq > 0 {
		return max(c.Delivered.Stream, c.Config.OptStartSeq-1)
	}
	return c.Delivered.Stream
}

func (p *puller) createConsumer(ctx context.Context, stream *jetstream.StreamInfo, m progress) (*jetstream.ConsumerInfo, error) {
	conf := jetstream.ConsumerConfig{Durable: p.consumer, FilterSubject: p.Subject, AckPolicy: jetstream.AckExplicitPolicy}
	if m.seq > 0 && stream.Config.Retention != jetstream.WorkQueuePolicy { // which allows no other start
		conf.DeliverPolicy, conf.OptStartSeq = jetstream.DeliverByStartSequencePolicy, m.seq+1
	}
	made, err := p.js.CreateConsumer(ctx, p.RemoteStream, conf)
	if err != nil {
		return nil, err
	}
	return made.CachedInfo(), nil
}

// reconcileProgress corrects the route's progress for the present state of the remote stream, and stores it durably.
func (p *puller) reconcileProgress(ctx context.Context, stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo) (m progress, err error) {
	var found bool
	if err := p.b.Do(ctx, func(tx *broker.Tx) error { m, found = loadProgress(tx, p.key); return nil }); err != nil {
		return m, err
	}
	if !found {
		m = p.firstProgress(stream, consumer)
	} else if m, err = p.checkProgress(ctx, m, stream); err != nil {
		return m, err
	}
	m.created = p.created
	return m, p.b.Do(ctx, func(tx *broker.Tx) error { return m.save(tx, p.key) })
}

func (p *puller) firstProgress(stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo) (m progress) {
	switch {
	case consumer != nil && consumer.NumAckPending == 0:
		m.seq = min(deliveredUpTo(consumer), stream.State.LastSeq)
	case consumer != nil:
		m.seq = max(consumer.AckFloor.Stream+1, consumer.Config.OptStartSeq) - 1
	case p.Start == bridge.End && stream.Config.Retention != jetstream.WorkQueuePolicy:
		m.seq = stream.State.LastSeq
	}
	if m.seq > 0 && stream.State.LastTime.Unix() > 0 {
		m.newest = stream.State.LastTime.UnixNano()
	}
	return m
}

// checkProgress moves the progress back if the remote has reused sequence numbers for other messages.
func (p *puller) checkProgress(ctx context.Context, m progress, stream *jetstream.StreamInfo) (progress, error) {
	// If the last message that was read is still in its position, nothing has changed. That holds even for a stream
	// that was restored from a backup.
	if m.seq > 0 {
		if state := stream.State; state.Msgs > 0 && state.LastSeq == m.seq && state.LastTime.UnixNano() == m.newest {
			return m, nil // which saves fetching a message that may be large
		}
		if last, err := p.read(ctx, m.seq); err != nil || last != nil && last.position() == (position{m.seq, m.newest}) {
			return m, err
		}
	}
	if m.created != p.created {
		p.gap(0, "the remote stream was made anew, and is read from its beginning; what the route had not read of the old one is lost", "remote_stream", p.RemoteStream)
		return progress{}, p.restartGaps(stream.Config, 0)
	}
	seq, err := p.lastUnchanged(ctx, m, stream.State)
	if err == nil && seq < m.seq {
		p.gap(0, "the remote stream has lost messages and gone back, and is read from there", "remote_stream", p.RemoteStream, "after", seq, "was", m.seq)
		m.seq, err = seq, p.restartGaps(stream.Config, seq)
	}
	return m, err
}

// lastUnchanged returns the highest sequence number up to m.seq whose message the route has already had. It does a
// binary search for the first message that is newer than m.newest.
func (p *puller) lastUnchanged(ctx context.Context, m progress, state jetstream.StreamState) (uint64, error) {
	seq := min(m.seq, state.LastSeq)
	for low, high := max(state.FirstSeq, 1), seq; low <= high; {
		middle := low + (high-low)/2
		switch found, err := p.read(ctx, middle); {
		case err != nil:
			return 0, err
		case found == nil || found.Seq > high:
			high = middle - 1
		case found.position().time > m.newest:
			seq, high = middle-1, middle-1
		default:
			low = found.Seq + 1
		}
	}
	return seq, nil
}
