package natsbridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

// stored is a message as it is read from a remote stream, without a consumer.
type stored struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Headers []byte    `json:"hdrs"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
}

func (s *stored) position() position { return position{s.Seq, s.Time.UnixNano()} }

func (s *stored) message() *nats.Msg {
	msg := &nats.Msg{Subject: s.Subject, Data: s.Data}
	if len(s.Headers) > 0 {
		var err error
		if msg.Header, err = nats.DecodeHeadersMsg(s.Headers); err != nil {
			msg.Header = nats.Header{rawHeaders: {string(s.Headers)}}
		}
	}
	return msg
}

func (p *puller) streamInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := p.js.Stream(ctx, p.RemoteStream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// read returns the route's first message from a sequence number on, or nil.
func (p *puller) read(ctx context.Context, from uint64) (*stored, error) {
	return p.readMatching(ctx, from, p.filter())
}

// readMatching asks the stream's leader. nats.go would ask any replica, and a lagging replica lacks messages.
func (p *puller) readMatching(ctx context.Context, from uint64, filter string) (*stored, error) {
	ctx, cancel := p.WithIdleTimeout(ctx, p.remote.replyTimeout)
	defer cancel()
	p.noteAsked()
	request, _ := json.Marshal(map[string]any{"seq": from, "next_by_subj": filter})
	var answer struct {
		Message *stored             `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	reply, err := p.nc.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+p.RemoteStream, request)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	switch {
	case err != nil:
		err = cmp.Or(context.Cause(ctx), err)
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	case answer.Error != nil:
		err = answer.Error
	case answer.Message == nil || answer.Message.Seq < from:
		err = errors.New("the answer is not that message")
	default:
		return answer.Message, nil
	}
	return nil, fmt.Errorf("reading message %d: %w", from, err)
}

// catchUp stores the route's messages above after and up to last. Those that are pending at the consumer are
// acknowledged when it delivers them again.
func (p *puller) catchUp(ctx context.Context, after, last uint64) error {
	for {
		batch, err := p.readBatch(ctx, after, last)
		if err != nil {
			return err
		}
		// The batch and the consumer are valid only if the stream has not been replaced meanwhile.
		if _, err := p.sameStream(ctx); err != nil {
			return err
		}
		if len(batch) == 0 {
			return nil
		}
		for _, s := range batch {
			if err := p.offer(ctx, s.message(), s.position(), func() {}); err != nil {
				return err
			}
			after = s.Seq
		}
		if !p.inbound.Drain(ctx) {
			return cmp.Or(ctx.Err(), bridge.ErrClosed)
		}
	}
}

// readBatch ends early on a slow link, so that a lost connection costs little.
func (p *puller) readBatch(ctx context.Context, after, last uint64) (batch []*stored, _ error) {
	began := time.Now()
	for bytes := 0; after < last && len(batch) < batchMessages && bytes < batchBytes && (len(batch) == 0 || time.Since(began) < quickBatch); {
		s, err := p.read(ctx, after+1)
		if err != nil || s == nil || s.Seq > last {
			return batch, err
		}
		batch, after, bytes = append(batch, s), s.Seq, bytes+len(s.Headers)+len(s.Data)
	}
	return batch, nil
}
