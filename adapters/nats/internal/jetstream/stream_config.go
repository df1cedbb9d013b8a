package jetstream

import (
	"cmp"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The values of a stream's retention, discard, storage and compression.
const (
	byLimits     = "limits"
	byInterest   = "interest"
	asWorkQueue  = "workqueue"
	discardOld   = "old"
	discardNew   = "new"
	onDisk       = "file"
	inMemory     = "memory"
	uncompressed = "none"
	compressed   = "s2"
)

const defaultWindow = 2 * time.Minute

type streamConfig struct {
	Name              string            `json:"name"`
	Description       string            `json:"description,omitempty"`
	Subjects          []string          `json:"subjects,omitempty"`
	Retention         string            `json:"retention"`
	MaxConsumers      int64             `json:"max_consumers"`
	MaxMsgs           int64             `json:"max_msgs"`
	MaxBytes          int64             `json:"max_bytes"`
	MaxAge            time.Duration     `json:"max_age"`
	MaxMsgsPerSubject int64             `json:"max_msgs_per_subject"`
	MaxMsgSize        int64             `json:"max_msg_size"`
	Discard           string            `json:"discard"`
	DiscardPerSubject bool              `json:"discard_new_per_subject,omitempty"`
	NoAck             bool              `json:"no_ack,omitempty"`
	Duplicates        time.Duration     `json:"duplicate_window"`
	DenyDelete        bool              `json:"deny_delete"`
	DenyPurge         bool              `json:"deny_purge"`
	AllowDirect       bool              `json:"allow_direct"`
	AllowRollup       bool              `json:"allow_rollup_hdrs"`
	AllowTTL          bool              `json:"allow_msg_ttl"`
	MarkerTTL         time.Duration     `json:"subject_delete_marker_ttl,omitempty"`
	Sealed            bool              `json:"sealed"`
	FirstSequence     uint64            `json:"first_seq,omitempty"`
	Republish         republishConfig   `json:"republish,omitzero"`
	ConsumerLimits    consumerLimits    `json:"consumer_limits"`
	Metadata          map[string]string `json:"metadata,omitempty"`

	// These are only reported back. Every stream is on disk, compressed, and on every node.
	Storage     string `json:"storage"`
	Compression string `json:"compression"`
	Replicas    int    `json:"num_replicas"`
}

// streamNote is the configuration that a stream was last given over NATS. The engine's own settings override it.
type streamNote struct {
	Created time.Time `json:"created,omitzero"`
	// Native says that the stream was created over NATS.
	Native bool         `json:"native,omitempty"`
	Config streamConfig `json:"config"`
}

// streamNote checks no right, because the settings also apply to publishers, who may have no right to the stream.
func (js *JetStream) streamNote(tx *broker.Tx, stream string) *streamNote {
	return js.streamNotes.parse(tx.Unchecked().StreamNote(stream, settingsNote))
}

// dropsUnwanted reports whether the note's stream keeps only the messages that some group has not acknowledged.
func (n *streamNote) dropsUnwanted(tx *broker.Tx, stream string) bool {
	if !n.Native || n.Config.Retention != byInterest {
		return false
	}
	retention, _ := tx.Unchecked().Retention(stream)
	return retention.DropAcked
}

// dropUnwanted removes the messages that no group wants, if the stream has interest retention.
func (js *JetStream) dropUnwanted(tx *broker.Tx, stream string) (err error) {
	if js.streamNote(tx, stream).dropsUnwanted(tx, stream) {
		_, err = tx.Trim(stream, core.TrimOptions{By: core.ByMaxLen, Refs: core.OnlyAcked})
	}
	return err
}

// streamConfig returns a stream's current configuration.
func (js *JetStream) streamConfig(tx *broker.Tx, stream string) (streamConfig, error) {
	info, err := tx.Stream(stream)
	c := js.streamNote(tx, stream).Config
	c.Name, c.Subjects = protocol.EscapeName(stream), tx.Subjects(stream)
	if c.Sealed = info.Sealed; !c.Sealed { // the engine gives a sealed stream no retention
		retention, _ := tx.Retention(stream)
		c.showRetention(retention)
	}
	if seconds(c.Duplicates) != info.Idempotency.Seconds {
		c.Duplicates = time.Duration(info.Idempotency.Seconds) * time.Second
	}
	c.fillIn()
	return c, err
}

// showRetention changes the settings that disagree with the engine's retention.
func (c *streamConfig) showRetention(r core.Retention) {
	c.MaxMsgs, c.MaxBytes, c.MaxMsgsPerSubject, c.DiscardPerSubject = r.MaxEntries, r.MaxBytes, r.MaxPerSubject, r.RefusePerSubject
	if milliseconds(c.MaxAge) != r.MaxAge {
		c.MaxAge = duration(r.MaxAge)
	}
	if !r.DropAcked {
		c.Retention = byLimits
	} else if c.Retention != asWorkQueue {
		c.Retention = byInterest
	}
	switch limited := c.MaxMsgs > 0 || c.MaxBytes > 0; {
	case r.RefuseWhenFull, r.RefusePerSubject && !limited:
		c.Discard = discardNew
	case limited:
		c.Discard = discardOld
	}
}

// retention returns the engine's form of the limits. had is the stream's present retention.
func (c *streamConfig) retention(had core.Retention) core.Retention {
	return core.Retention{
		MaxAge: milliseconds(c.MaxAge), MaxBytes: max(c.MaxBytes, 0), MaxEntries: max(c.MaxMsgs, 0), KeepUnacked: had.KeepUnacked,
		RefuseWhenFull: c.Discard == discardNew && (c.MaxBytes > 0 || c.MaxMsgs > 0), DropAcked: c.Retention != byLimits,
		MaxPerSubject: max(c.MaxMsgsPerSubject, 0), RefusePerSubject: c.DiscardPerSubject,
	}
}

func (r *request) streamConfig() (c streamConfig, _ error) {
	err := decode(r.body, &c, badStream, "allow_atomic", "allow_batched", "pedantic")
	if c.Name != r.streamName && err == nil {
		return c, errStreamName
	}
	c.Name, c.Metadata = protocol.EscapeName(r.stream), ownMetadata(c.Metadata)
	return c, cmp.Or(err, c.check())
}

// fillIn puts the settings into the form in which JetStream reports them, and adds those that others imply.
func (c *streamConfig) fillIn() {
	c.Retention, c.Discard = cmp.Or(c.Retention, byLimits), cmp.Or(c.Discard, discardOld)
	c.Storage, c.Compression, c.Replicas = cmp.Or(c.Storage, onDisk), cmp.Or(c.Compression, uncompressed), max(c.Replicas, 1)
	for _, limit := range []*int64{&c.MaxConsumers, &c.MaxMsgs, &c.MaxBytes, &c.MaxMsgsPerSubject, &c.MaxMsgSize} {
		*limit = orUnlimited(*limit)
	}
	if c.Republish != (republishConfig{}) {
		c.Republish.Source = cmp.Or(c.Republish.Source, ">")
	}
	if c.MarkerTTL > 0 {
		c.AllowTTL, c.AllowRollup, c.DenyPurge = true, true, false
	}
	if c.Sealed {
		c.MaxAge, c.Discard, c.DenyDelete, c.DenyPurge, c.AllowRollup = 0, discardNew, true, true, false
	}
}

// withDefaults completes a configuration for a stream that was created over NATS.
func (c streamConfig) withDefaults() streamConfig {
	if len(c.Subjects) == 0 {
		c.Subjects = []string{c.Name}
	}
	c.Duplicates = cmp.Or(c.Duplicates, min(defaultWindow, cmp.Or(c.MaxAge, defaultWindow)))
	c.fillIn()
	return c
}

// over completes a configuration for a stream that was not created over NATS. What is not given keeps its present
// value, so that a client that only ensures that the stream exists does not remove its limits.
func (c streamConfig) over(present *streamConfig) streamConfig {
	if len(c.Subjects) == 0 {
		c.Subjects = present.Subjects
	}
	if c.MaxMsgs == 0 && c.MaxBytes == 0 && c.Discard != discardNew {
		c.Discard = present.Discard
	}
	if c.Retention == "" || c.Retention == byLimits {
		c.Retention = present.Retention
	}
	if c.MaxMsgsPerSubject == 0 {
		c.MaxMsgsPerSubject, c.DiscardPerSubject = present.MaxMsgsPerSubject, present.DiscardPerSubject
	}
	c.MaxMsgs, c.MaxBytes = cmp.Or(c.MaxMsgs, present.MaxMsgs), cmp.Or(c.MaxBytes, present.MaxBytes)
	c.MaxAge, c.Duplicates = cmp.Or(c.MaxAge, present.MaxAge), cmp.Or(c.Duplicates, present.Duplicates)
	c.fillIn()
	return c
}

// satisfiedBy reports whether a client that asks for the note's settings can use a stream that has the present settings. The settings
// that are only reported back need not agree, unless the stream was created with them. Nor need allow_direct, which
// clients send unasked, and which only tells them how to get a message.
func (n *streamNote) satisfiedBy(present *streamConfig) bool {
	c := n.Config
	if c.AllowDirect = present.AllowDirect; !n.Native {
		c.Storage, c.Compression, c.Replicas = present.Storage, present.Compression, present.Replicas
	}
	return sameJSON(c, present)
}

// applyTo creates the stream if need be, and stores the settings. If they are refused, it changes nothing: CheckSubjects
// checks every right that the later operations need.
func (n *streamNote) applyTo(tx *broker.Tx, stream string) error {
	c, stored := &n.Config, *n
	stored.Config.Subjects = nil // the engine stores them
	note, err := noteOf(stored)
	if err = cmp.Or(tx.CheckSubjects(stream, c.Subjects), err); err != nil {
		return err
	}
	had, missing := tx.Retention(stream)
	if missing != nil {
		if err = tx.CreateStream(stream); err == nil && c.FirstSequence > 1 {
			err = tx.SetFirstOrdinal(stream, c.FirstSequence)
		}
	}
	if retention := c.retention(had); err == nil && c.Sealed {
		err = tx.SealStream(stream)
	} else if err == nil && retention != had {
		err = tx.SetRetention(stream, retention)
	}
	if err == nil && tx.ExpiryMarkerTTL(stream) != milliseconds(c.MarkerTTL) {
		err = tx.SetExpiryMarker(stream, markerHeaders(c.MarkerTTL), milliseconds(c.MarkerTTL))
	}
	if err != nil {
		return err
	}
	return cmp.Or(tx.SetSubjects(stream, c.Subjects), tx.SetStreamNote(stream, settingsNote, note),
		tx.SetIdempotencySeconds(stream, seconds(c.Duplicates)), setRepublishing(tx, stream, c))
}
