package jetstream

// A message's ack subject identifies its entry by the timestamp. If the entry's ID does not fit in a timestamp,
// the subject has JetStream's longer form, with the ID in place of the account.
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
	// maxReasonSize is how much of the reason for a +TERM the engine keeps.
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

// ackTarget is the delivery that an ack subject identifies.
type ackTarget struct {
	stream, group string
	id            core.ID
	deliveries    int64
	// Only an advisory needs these, so they are not parsed.
	ordinal, sequence string
}

// termination is what an advisory says of a +TERM, beyond what the engine knows.
type termination struct {
	ackTarget
	reason string
}

func parseAckSubject(subject string) (t ackTarget, ok bool) {
	tokens := make([]string, 0, ackTokens+2)
	for token := range strings.SplitSeq(subject, ".") {
		tokens = append(tokens, token)
	}
	var badID error
	if len(tokens) == ackTokens+2 {
		t.id, badID = core.ParseID(tokens[1])
		tokens = tokens[2:]
	} else if len(tokens) == ackTokens {
		var stamp uint64
		stamp, badID = strconv.ParseUint(tokens[5], 10, 64)
		t.id = idOf(stamp)
	} else {
		return t, false
	}
	deliveries, badCount := strconv.ParseInt(tokens[2], 10, 64)
	t.stream, t.group, t.deliveries = protocol.UnescapeName(tokens[0]), protocol.UnescapeName(tokens[1]), deliveries
	t.ordinal, t.sequence = tokens[3], tokens[4]
	return t, badID == nil && badCount == nil
}

// acknowledge carries out +ACK, -NAK, +WPI, +TERM or +NXT. It replies only if the Outcome is Done.
func (js *JetStream) acknowledge(tx *broker.Tx, subject string, reply Inbox, body []byte) Outcome {
	t, ok := parseAckSubject(subject)
	if !ok {
		return Ignored
	}
	c, outcome := js.usable(tx, t.stream, t.group, new(consumer))
	if c == nil {
		return outcome
	}
	var err error
	c.activeAt = tx.Now()
	verb, rest, _ := bytes.Cut(bytes.TrimSpace(body), []byte(" "))
	if c.view == nil {
		switch string(verb) {
		case "", "+ACK", "+OK", "+NXT":
			err = t.ack(tx, c.note.Config.AckPolicy == ackAll)
		case "-NAK", "+WPI":
			err = t.nakOrExtend(tx, c, string(verb) == "-NAK", rest)
		case "+TERM":
			err = js.term(tx, t, strings.ToValidUTF8(string(rest[:min(len(rest), maxReasonSize)]), ""))
		default:
			return Ignored
		}
	}
	if err != nil {
		tx.Lost(countRefused, "NATS acknowledgements could not be carried out", "stream", t.stream, "consumer", t.group, "reason", err)
		return Ignored
	} else if string(verb) == "+NXT" {
		return js.pull(tx, t.stream, t.group, reply, rest)
	} else if reply.Subject != "" {
		js.inboxes.Send(tx, reply, Message{Subject: reply.Subject})
	}
	return Done
}

// ack takes the entry off the pending list. With earlier, it also takes off the earlier entries that NATS clients hold.
func (t *ackTarget) ack(tx *broker.Tx, earlier bool) error {
	ids := []core.ID{t.id}
	if earlier {
		pending, _ := tx.Pending(t.stream, t.group, core.PendingOptions{End: t.id, Consumer: new(natsReader)})
		for _, entry := range pending {
			ids = append(ids, entry.ID)
		}
	}
	_, err := tx.Ack(t.stream, t.group, ids)
	return err
}

// nakOrExtend gives an entry back, or extends its ack wait. It does nothing if the entry has been delivered again.
func (t *ackTarget) nakOrExtend(tx *broker.Tx, c *consumer, nak bool, delay []byte) (err error) {
	if held, err := tx.Renew(t.stream, t.group, natsReader, t.id, t.deliveries); !held || !nak {
		return err
	}
	var opts core.NackOptions
	var asked struct {
		Delay time.Duration `json:"delay"`
	}
	if json.Unmarshal(delay, &asked) != nil {
		asked.Delay, _ = time.ParseDuration(string(delay)) // anything else is no delay
	}
	// JetStream applies its backoff only to timeouts, so a policy that was set over NATS adds no delay to a nak.
	if policy, _ := tx.Policy(t.stream, t.group); asked.Delay > 0 || c.note.Native && c.note.Config.hasWaitsOf(&policy) {
		opts.Delay = new(min(milliseconds(max(asked.Delay, 0)), core.MaxWait))
	}
	_, err = tx.Nack(t.stream, t.group, natsReader, []core.ID{t.id}, opts)
	return err
}

// term gives an entry up, however late the request comes. JetStream treats +TERM as an ack. Weir does the same if the
// stream was created over NATS and the group has no dead-letter stream. But if the advisory cannot be stored, the entry
// is abandoned, because an ack would leave no trace of it.
func (js *JetStream) term(tx *broker.Tx, t ackTarget, reason string) error {
	js.terminating = termination{t, reason}
	defer func() { js.terminating = termination{} }()
	if policy, _ := tx.Policy(t.stream, t.group); policy.DeadLetter == "" && js.streamNote(tx, t.stream).Native && js.adviseOfTerm(tx, t, reason) == nil {
		return t.ack(tx, false)
	}
	entries, err := tx.Pending(t.stream, t.group, core.PendingOptions{Start: t.id, End: t.id})
	if len(entries) == 0 {
		return err
	}
	ids := []core.ID{t.id}
	done, err := tx.Term(t.stream, t.group, entries[0].Consumer, ids, reason)
	if err == nil && len(done) == 0 {
		_, err = tx.Release(t.stream, t.group, ids, core.ReleaseOptions{Blame: core.Fatal})
	}
	tx.Step() // the advisory is made here
	return err
}

// adviseOfTerm publishes the advisory for an entry that is about to be acknowledged, if it is pending.
func (js *JetStream) adviseOfTerm(tx *broker.Tx, t ackTarget, reason string) error {
	ordinal, _ := strconv.ParseUint(t.ordinal, 10, 64)
	entry, _, _ := tx.Unchecked().At(t.stream, ordinal) // an entry that is gone or unreadable gets no advisory
	tx.Isolate()
	js.terminating = termination{t, reason} // At may have let another +TERM run
	if pending, _ := tx.Pending(t.stream, t.group, core.PendingOptions{Start: t.id, End: t.id}); len(pending) == 0 || entry.ID != t.id {
		return nil
	}
	return js.advise(tx, core.GivenUp{
		Origin:  core.Origin{Stream: t.stream, Group: t.group, ID: t.id, Deliveries: t.deliveries, Reason: reason},
		Ordinal: ordinal, Subject: broker.SubjectOf(t.stream, entry),
	})
}
