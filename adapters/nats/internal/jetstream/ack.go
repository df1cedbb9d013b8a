package jetstream

// The subject on which a message is acknowledged names its entry by the timestamp. For
// an ID that no timestamp spells it has JetStream's longer form, with the ID in place
// of an account.
//
//	$JS.ACK.<stream>.<consumer>.<deliveries>.<ordinal>.<consumer sequence>.<timestamp>.<lag>
//	$JS.ACK._.<id>.<stream>.<consumer>...

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	ackTokens = 7
	// maxReasonSize is what the engine keeps of the reason for a +TERM.
	maxReasonSize = 1024
)

func (js *JetStream) ackSubject(stream, consumer string, entry core.Candidate, sequence uint64) string {
	var room [160]byte
	subject, stamp := append(room[:0], ackPrefix...), stampOf(entry.ID)
	if idOf(stamp) != entry.ID {
		subject = append(subject, "_."+entry.ID.String()+"."...)
	}
	subject = append(append(append(subject, stream...), '.'), consumer...)
	for _, n := range [...]uint64{uint64(entry.Deliveries), entry.Ordinal, sequence, stamp, uint64(max(entry.Lag, 0))} {
		subject = strconv.AppendUint(append(subject, '.'), n, 10)
	}
	return js.ackSubjects.Of(subject)
}

// receipt is what an ack subject says.
type receipt struct {
	stream, group string
	id            core.ID
	deliveries    int64
}

func parseReceipt(subject string) (r receipt, ok bool) {
	tokens := make([]string, 0, ackTokens+2)
	for token := range strings.SplitSeq(subject, ".") {
		tokens = append(tokens, token)
	}
	var badID error
	if len(tokens) == ackTokens+2 {
		r.id, badID = core.ParseID(tokens[1])
		tokens = tokens[2:]
	} else if len(tokens) == ackTokens {
		var stamp uint64
		stamp, badID = strconv.ParseUint(tokens[5], 10, 64)
		r.id = idOf(stamp)
	} else {
		return r, false
	}
	deliveries, badCount := strconv.ParseInt(tokens[2], 10, 64)
	r.stream, r.group, r.deliveries = protocol.UnescapeName(tokens[0]), protocol.UnescapeName(tokens[1]), deliveries
	return r, badID == nil && badCount == nil
}

// acknowledge answers a client that waits for it only if it is Done.
func (js *JetStream) acknowledge(tx *broker.Tx, subject string, reply Inbox, body []byte) Outcome {
	r, ok := parseReceipt(subject)
	if !ok {
		return Unheard
	}
	c, outcome := js.used(tx, reply.User, r.stream, r.group, new(consumer))
	if c == nil {
		return outcome
	}
	var err error
	c.activeAt = tx.Now()
	verb, rest, _ := bytes.Cut(bytes.TrimSpace(body), []byte(" "))
	if c.view == nil {
		switch string(verb) {
		case "", "+ACK", "+OK", "+NXT":
			err = r.settle(tx, c.note.Config.AckPolicy == ackAll)
		case "-NAK", "+WPI":
			err = r.postpone(tx, c, string(verb) == "-NAK", rest)
		case "+TERM":
			err = r.giveUp(tx, js.streamNote(tx, r.stream).Native, strings.ToValidUTF8(string(rest[:min(len(rest), maxReasonSize)]), ""))
		default:
			return Unheard
		}
	}
	if err != nil {
		tx.Lost(countRefused, "NATS acknowledgements could not be carried out", "stream", r.stream, "consumer", r.group, "reason", err)
		return Unheard
	} else if string(verb) == "+NXT" {
		return js.pull(tx, r.stream, r.group, reply, rest)
	} else if reply.Subject != "" {
		js.inboxes.Send(tx, reply, Message{Subject: reply.Subject})
	}
	return Done
}

// settle takes the entry off the pending list, and with earlier those before it that NATS clients hold.
func (r *receipt) settle(tx *broker.Tx, earlier bool) error {
	ids := []core.ID{r.id}
	if earlier {
		pending, _ := tx.Pending(r.stream, r.group, core.PendingOptions{End: r.id, Consumer: new(member)})
		for _, entry := range pending {
			ids = append(ids, entry.ID)
		}
	}
	_, err := tx.Ack(r.stream, r.group, ids)
	return err
}

// postpone gives an entry back or extends its wait, unless it has gone out again since this delivery.
func (r *receipt) postpone(tx *broker.Tx, c *consumer, giveBack bool, delay []byte) (err error) {
	if held, err := tx.Renew(r.stream, r.group, member, r.id, r.deliveries); !held || !giveBack {
		return err
	}
	var opts core.NackOptions
	var asked struct {
		Delay time.Duration `json:"delay"`
	}
	if json.Unmarshal(delay, &asked) != nil {
		asked.Delay, _ = time.ParseDuration(string(delay)) // anything else is no delay
	}
	// JetStream's own backoff is for time-outs only.
	if policy, _ := tx.Policy(r.stream, r.group); asked.Delay > 0 || c.note.Native && c.note.Config.hasWaitsOf(&policy) {
		opts.Delay = new(min(milliseconds(max(asked.Delay, 0)), core.MaxWait))
	}
	_, err = tx.Nack(r.stream, r.group, member, []core.ID{r.id}, opts)
	return err
}

// giveUp counts however late it comes, as an acknowledgement does. In JetStream it is one, so
// it lets a message leave a stream that was made over NATS, unless there is a dead-letter stream.
func (r *receipt) giveUp(tx *broker.Tx, native bool, reason string) error {
	if policy, _ := tx.Policy(r.stream, r.group); native && policy.DeadLetter == "" {
		return r.settle(tx, false)
	}
	entries, err := tx.Pending(r.stream, r.group, core.PendingOptions{Start: r.id, End: r.id})
	if len(entries) == 0 {
		return err
	}
	ids := []core.ID{r.id}
	done, err := tx.Term(r.stream, r.group, entries[0].Consumer, ids, reason)
	if err != nil || len(done) > 0 {
		return err
	}
	_, err = tx.Release(r.stream, r.group, ids, core.ReleaseOptions{Blame: core.Fatal})
	return err
}
