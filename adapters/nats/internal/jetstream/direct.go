package jetstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const directPrefix = apiPrefix + "DIRECT.GET."

const (
	// maxBatchBytes ends the answer to a direct get well before its client would be dropped as a slow consumer.
	maxBatchBytes = 16 << 20
	// queueOverhead is about the output that a message makes beyond its parts.
	queueOverhead = 100
	// maxLastOfEach is the most subjects that multi_last may match.
	maxLastOfEach = 1024
)

// status is an error that a direct get answers with a status line.
type status string

func (s status) Error() string { return string(s) }

const (
	statusNotFound  status = "404 Message Not Found"
	statusNoResults status = "404 No Results"
	statusBad       status = "408 Bad Request"
)

// IsDirectGet reports whether a subject is for DirectGet.
func IsDirectGet(subject string) bool { return strings.HasPrefix(subject, directPrefix) }

// DirectGet answers a request for stored messages with the messages themselves, in place of JSON. It reports false
// if there is no stream that allows direct gets under that name. It needs a step of its own, and may release the
// shard's lock.
func (js *JetStream) DirectGet(tx *broker.Tx, subject, reply string, body []byte) (answered bool) {
	name, lastFor, _ := strings.Cut(subject[len(directPrefix):], ".")
	g := directGet{js: js, tx: tx, inbox: Inbox{tx.User(), reply}, stream: protocol.UnescapeName(name)}
	err := tx.May(broker.Read, g.stream)
	if reply == "" || err == nil && !js.streamNote(tx, g.stream).Config.AllowDirect {
		return false
	} else if err == nil {
		err = g.parse(lastFor, body)
	}
	switch {
	case err != nil:
	case len(g.LastOfEach) > 0:
		err = g.sendLastOfEach()
	case g.Batch > 0:
		err = g.sendBatch()
	default:
		err = g.sendOne()
	}
	if err != nil {
		g.sendStatus(statusOf(err))
	}
	return true
}

func statusOf(err error) status {
	if own, ok := errors.AsType[status](err); ok {
		return own
	} else if errors.Is(err, core.ErrInvalid) {
		return statusBad + status(": "+err.Error())
	}
	refusal := notStored.of(err)
	if refusal.Code == notStored.code {
		return status("500 " + refusal.Description) // clients take 503 for no responders
	}
	return status(strconv.Itoa(refusal.Code) + " " + refusal.Description)
}

// directGet is a direct get that is being answered.
type directGet struct {
	messageQuery
	js     *JetStream
	tx     *broker.Tx
	inbox  Inbox
	stream string

	// These are for an answer of several messages.
	left     int64  // the messages that match and have not been sent
	previous uint64 // the ordinal of the latest that has been sent
	bytes    int64  // the size of those that have been sent, as max_bytes counts it
	queued   int    // the output that they make
}

// parse reads the query. lastFor is what the request's subject has after the stream's name.
func (g *directGet) parse(lastFor string, body []byte) error {
	if len(body) > maxRequestSize {
		return statusBad
	} else if len(body) > 0 {
		var q messageQuery // apart from g, so that a request without a body allocates none
		if json.Unmarshal(body, &q) != nil {
			return status("408 Malformed Request")
		}
		g.messageQuery = q
	}
	if lastFor != "" {
		if !g.isEmpty() || g.UpToSequence > 0 || !g.UpToTime.IsZero() {
			return statusBad
		}
		g.LastFor = lastFor
	}
	if g.isEmpty() {
		return status("408 Empty Request")
	} else if g.isContradictory() {
		return statusBad
	}
	g.MaxBytes = cmp.Or(g.MaxBytes, maxBatchBytes)
	return nil
}

func (g *directGet) sendOne() error {
	entry, err := g.one(g.tx, g.stream)
	if err != nil || entry.Ordinal == 0 {
		return cmp.Or[error](err, statusNotFound)
	}
	g.send(entry)
	return nil
}

func (g *directGet) sendBatch() error {
	view, err := g.view(g.tx, g.stream)
	if err == nil {
		g.left, err = g.tx.ViewLag(view, false)
	}
	if err == nil {
		err = readOn(g.tx, view, g.Batch, g.send)
	}
	if err != nil || g.previous == 0 {
		return cmp.Or[error](err, statusNotFound)
	}
	g.sendEnd()
	return nil
}

func (g *directGet) sendLastOfEach() error {
	if at := g.UpToTime; !at.IsZero() {
		if time.Duration(at.Nanosecond())%time.Millisecond >= time.Microsecond { // it is from a clock, so include its millisecond
			at = at.Truncate(time.Millisecond).Add(time.Millisecond)
		}
		after, err := ordinalAt(g.tx, g.stream, at)
		if g.UpToSequence = after - 1; err != nil || after == 1 {
			return cmp.Or[error](err, statusNoResults)
		}
	}
	snapshot, err := g.tx.Snapshot(g.stream, core.SnapshotOptions{
		Filters: g.LastOfEach, From: g.Sequence, Through: g.UpToSequence, MaxSubjects: maxLastOfEach, Count: g.Batch, MaxBytes: maxBatchBytes,
	})
	if errors.Is(err, core.ErrTooLarge) {
		return status("413 Too Many Results")
	} else if err != nil || snapshot.Subjects == 0 {
		return cmp.Or[error](err, statusNoResults)
	}
	g.left, g.NoHeaders = int64(len(snapshot.Entries)+snapshot.Left), false
	for _, entry := range snapshot.Entries {
		if !g.send(entry) {
			break
		}
	}
	g.sendEnd(numberHeader("Nats-UpTo-Sequence", cmp.Or(g.UpToSequence, snapshot.Through)))
	return nil
}

// send sends an entry with headers that say where it is from. It reports whether the answer has room for more.
func (g *directGet) send(entry core.Entry) (more bool) {
	m := MessageFrom(withoutStatus(withoutPosition(broker.MessageOf(g.stream, entry))))
	g.left, g.bytes = max(g.left-1, 0), g.bytes+int64(m.Size())
	var header []byte
	if !g.NoHeaders {
		const blockEnd = "\r\n\r\n"
		header = append(g.js.header[:0], "NATS/1.0"...)
		if m.Header != nil {
			header = bytes.TrimSuffix(m.Header, []byte(blockEnd))
		}
		header = append(append(header, "\r\nNats-Stream: "...), protocol.EscapeName(g.stream)...)
		header = append(append(header, "\r\nNats-Subject: "...), m.Subject...)
		header = strconv.AppendUint(append(header, "\r\nNats-Sequence: "...), entry.Ordinal, 10)
		header = timeOf(entry.ID).AppendFormat(append(header, "\r\nNats-Time-Stamp: "...), time.RFC3339Nano)
		if g.Batch > 0 || len(g.LastOfEach) > 0 {
			header = strconv.AppendInt(append(header, "\r\nNats-Num-Pending: "...), g.left, 10)
			header = strconv.AppendUint(append(header, "\r\nNats-Last-Sequence: "...), g.previous, 10)
		}
		header = append(header, blockEnd...)
	}
	g.js.inboxes.Send(g.tx, g.inbox, Message{Subject: g.inbox.Subject, Header: header, Payload: m.Payload})
	g.previous, g.queued = entry.Ordinal, g.queued+len(g.inbox.Subject)+len(header)+len(m.Payload)+queueOverhead
	return g.bytes < g.MaxBytes && g.queued < maxBatchBytes
}

// sendEnd ends an answer of several messages.
func (g *directGet) sendEnd(more ...broker.Header) {
	headers := []broker.Header{numberHeader("Nats-Num-Pending", uint64(g.left)), numberHeader("Nats-Last-Sequence", g.previous)}
	g.sendStatus("204 EOB", append(headers, more...)...)
}

func (g *directGet) sendStatus(s status, headers ...broker.Header) {
	g.js.inboxes.Send(g.tx, g.inbox, Message{Subject: g.inbox.Subject, Header: protocol.AppendHeader(g.js.header[:0], string(s), headers)})
}
