package natsbridge

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/subject"
)

// gaps finds the messages that a remote stream removed before its route had them.
type gaps struct {
	// accounted is the sequence number up to which every message is accounted for. Each was offered, or reported as
	// missing, or is not for the route, or was gone before the route first connected.
	accounted uint64
	// whole says that every sequence number is a message for the route, so a missing number is a lost message.
	whole bool
	// partial says that the route takes only some of the messages, and that limitsOnly is set. A missing number may
	// then be a loss, but the remote cannot say which subject it had.
	//
	// limitsOnly says that the stream removes unread messages only because of its limits. An interest stream, or a
	// work queue with other consumers, removes other subjects' messages all the time. No gap can be detected there.
	partial, limitsOnly bool
	// verified is when whole was last checked against the stream's messages.
	verified time.Time
}

func (p *puller) accountedKey() string { return p.key + "/accounted" }

// loadGaps restores what the route had accounted for. A route without that record starts from the stream's present
// state. The consumer must exist by then.
func (p *puller) loadGaps(ctx context.Context, m progress) error {
	stream, err := p.sameStream(ctx)
	if err != nil {
		return err
	}
	g := &p.gaps
	g.whole = takesAll(p.filter(), stream.Config)
	g.noteRetention(stream)
	var saved string
	if err := p.b.Do(ctx, func(tx *broker.Tx) error { saved, _ = tx.State(p.accountedKey()); return nil }); err != nil {
		return err
	}
	switch accounted, err := strconv.ParseUint(saved, 10, 64); {
	case err == nil:
		g.accounted = max(min(accounted, stream.State.LastSeq), m.seq)
	case m.seq > 0:
		g.accounted = m.seq
	case stream.State.NumDeleted > 0:
		g.accounted = stream.State.LastSeq
	default:
		g.accounted = max(m.seq+1, stream.State.FirstSeq) - 1
	}
	p.noteFirst(stream.State)
	return p.saveGaps()
}

func (g *gaps) noteRetention(stream *jetstream.StreamInfo) {
	retention := stream.Config.Retention
	g.limitsOnly = retention == jetstream.LimitsPolicy || retention == jetstream.WorkQueuePolicy && stream.State.Consumers == 1
	g.partial = !g.whole && g.limitsOnly
}

// takesAll reports whether each of a stream's sequence numbers stands for a message that fits a filter.
func takesAll(filter string, conf jetstream.StreamConfig) bool {
	if m := conf.Mirror; m != nil && (m.FilterSubject != "" || len(m.SubjectTransforms) > 0) {
		return false // it keeps its origin's numbers, and skips some
	}
	return filter == anySubject || conf.Mirror == nil && len(conf.Sources) == 0 && conf.SubjectTransform == nil &&
		!slices.ContainsFunc(conf.Subjects, func(captured string) bool { return !subject.Covers(filter, captured) })
}

// saveGaps may be called only when all that was offered is stored.
func (p *puller) saveGaps() error {
	_, err := p.b.Submit(func(tx *broker.Tx) {
		_ = tx.SetState(p.accountedKey(), strconv.FormatUint(p.gaps.accounted, 10)) // a failure can cost a repeated warning
	})
	return err
}

// restartGaps is called when the remote has reused the sequence numbers after seq.
func (p *puller) restartGaps(conf jetstream.StreamConfig, seq uint64) error {
	if conf.Retention != jetstream.LimitsPolicy || conf.Mirror != nil { // what is missing there need not be lost
		_, err := p.b.Submit(func(tx *broker.Tx) { tx.DeleteState(p.accountedKey()) })
		return err
	}
	p.gaps.accounted = max(seq+1, conf.FirstSeq) - 1
	return p.saveGaps()
}

// sameStream describes the remote stream. It fails if the stream has been created anew since resume.
func (p *puller) sameStream(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := p.streamInfo(ctx)
	if err == nil && stream.Created.UnixNano() != p.created {
		return nil, errors.New("it was made anew")
	}
	return stream, err
}

// noteMessage is called for each message that is offered.
func (p *puller) noteMessage(ctx context.Context, seq uint64) error {
	g := &p.gaps
	if g.whole && p.filter() != anySubject && seq > g.accounted+1 && time.Since(g.verified) >= time.Second {
		// The stream may have had other subjects earlier, or have been given some since.
		other, err := p.readMatching(ctx, g.accounted+1, anySubject)
		if err != nil {
			return err
		}
		g.verified = time.Now()
		if other != nil && other.Seq < seq {
			g.whole, g.partial = false, g.limitsOnly
		}
	}
	if g.whole {
		p.missedBefore(seq)
	}
	g.accounted = max(g.accounted, seq)
	return nil
}

// noteFirst reports the messages that are missing before the stream's first. No delivery may be in transit.
func (p *puller) noteFirst(state jetstream.StreamState) {
	if p.gaps.whole || p.gaps.partial {
		p.missedBefore(state.FirstSeq)
	}
}

// missedBefore reports the sequence numbers below next that are not accounted for.
func (p *puller) missedBefore(next uint64) {
	g := &p.gaps
	if next <= g.accounted+1 {
		return
	}
	attrs := []any{"remote_stream", p.RemoteStream, "from", g.accounted + 1, "to", next - 1}
	if g.whole {
		p.gap(int64(next-1-g.accounted), "the remote stream removed messages before the route had read them", attrs...)
	} else {
		p.gap(0, "the remote stream removed messages that the route had not reached, and some may have fitted its filter", attrs...)
	}
	g.accounted = next - 1
}

// noteCaughtUp accounts for the whole stream if the consumer has nothing more to deliver.
// What lies beyond the last delivery is then not for the route.
func (p *puller) noteCaughtUp(ctx context.Context) error {
	if !p.gaps.partial {
		return nil
	}
	stream, err := p.sameStream(ctx)
	if err != nil || stream.State.LastSeq <= p.gaps.accounted {
		return err
	}
	consumer, err := p.js.Consumer(ctx, p.RemoteStream, p.consumer)
	if err != nil {
		return err
	}
	if info := consumer.CachedInfo(); info.NumPending == 0 && info.Delivered.Consumer+1 == p.next {
		p.gaps.accounted = stream.State.LastSeq
	}
	return nil
}

// checkFirst looks for a gap at the start of the stream, since no later delivery may come to reveal it.
func (p *puller) checkFirst(ctx context.Context) error {
	stream, err := p.sameStream(ctx)
	if err == nil {
		p.gaps.noteRetention(stream) // a work queue may have gained a consumer
		p.noteFirst(stream.State)
	}
	return err
}
