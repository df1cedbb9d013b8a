package jetstream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The values of a stream's retention and discard.
const (
	byLimits    = "limits"
	byInterest  = "interest"
	asWorkQueue = "workqueue"
	discardOld  = "old"
	discardNew  = "new"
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
	Storage           string            `json:"storage"`
	Replicas          int               `json:"num_replicas"`
	NoAck             bool              `json:"no_ack,omitempty"`
	Duplicates        time.Duration     `json:"duplicate_window"`
	DenyDelete        bool              `json:"deny_delete"`
	DenyPurge         bool              `json:"deny_purge"`
	AllowDirect       bool              `json:"allow_direct"`
	Metadata          map[string]string `json:"metadata,omitempty"`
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
	retention, _ := tx.Retention(stream)
	c := js.streamNote(tx, stream).Config
	c.Name, c.Subjects = protocol.EscapeName(stream), tx.Subjects(stream)
	c.MaxMsgs, c.MaxBytes = retention.MaxEntries, retention.MaxBytes
	if milliseconds(c.MaxAge) != retention.MaxAge {
		c.MaxAge = duration(retention.MaxAge)
	}
	if !retention.DropAcked {
		c.Retention = byLimits
	} else if c.Retention != asWorkQueue {
		c.Retention = byInterest
	}
	if retention.RefuseWhenFull {
		c.Discard = discardNew
	} else if c.MaxMsgs > 0 || c.MaxBytes > 0 {
		c.Discard = discardOld
	}
	if seconds(c.Duplicates) != info.Idempotency.Seconds {
		c.Duplicates = time.Duration(info.Idempotency.Seconds) * time.Second
	}
	c.fillIn()
	return c, err
}

func (r *request) streamConfig() (c streamConfig, _ error) {
	err := decode(r.body, &c, badStream, "allow_atomic", "allow_batched", "pedantic")
	switch {
	case c.Name != r.streamName && err == nil:
		return c, errStreamName
	case strings.HasPrefix(c.Name, "KV_") && slices.Contains(c.Subjects, "$KV."+c.Name[3:]+".>"):
		return c, badStream.unsupported("key-value stores")
	case strings.HasPrefix(c.Name, "OBJ_") && slices.Contains(c.Subjects, "$O."+c.Name[4:]+".C.>"):
		return c, badStream.unsupported("object stores")
	}
	c.Name, c.AllowDirect, c.Metadata = protocol.EscapeName(r.stream), false, ownMetadata(c.Metadata)
	return c, cmp.Or(err, c.check())
}

func (c *streamConfig) check() error {
	switch {
	case c.Storage != "" && c.Storage != "file":
		return badStream.unsupported("storage other than file")
	case c.Replicas > 1:
		return errorKind{500, 10074}.unsupported("num_replicas above 1")
	case c.MaxMsgsPerSubject > 0:
		return badStream.unsupported("the setting max_msgs_per_subject")
	case !slices.Contains([]string{"", byLimits, byInterest, asWorkQueue}, c.Retention) || !slices.Contains([]string{"", discardOld, discardNew}, c.Discard):
		return badJSON.with("invalid JSON: the retention or discard policy is unknown")
	case c.MaxAge < 0 || c.Duplicates < 0:
		return badStream.with("max age and duplicates window can not be negative")
	case c.MaxAge > 0 && c.Duplicates > c.MaxAge:
		return badStream.with("duplicates window can not be larger then max age")
	case seconds(c.Duplicates) > core.MaxIdempotencySeconds:
		return badStream.unsupported("a duplicate_window above 24h")
	case len(slices.Compact(slices.Sorted(slices.Values(c.Subjects)))) < len(c.Subjects):
		return badStream.with("duplicate subjects detected")
	case !c.NoAck && slices.ContainsFunc(c.Subjects, capturesAPI):
		return badStream.with("subjects that overlap with the JetStream API require no-ack to be true")
	}
	return nil
}

// capturesAPI reports whether a stream with the filter would answer what is meant for JetStream. Advisories are not.
func capturesAPI(filter string) bool {
	return filter == ">" || strings.HasPrefix(filter, "$JS.") && !strings.HasPrefix(filter, "$JS.EVENT.")
}

// fillIn puts the settings into the form in which JetStream reports them.
func (c *streamConfig) fillIn() {
	c.Retention, c.Discard, c.Storage, c.Replicas = cmp.Or(c.Retention, byLimits), cmp.Or(c.Discard, discardOld), "file", 1
	for _, limit := range []*int64{&c.MaxConsumers, &c.MaxMsgs, &c.MaxBytes, &c.MaxMsgsPerSubject, &c.MaxMsgSize} {
		*limit = orUnlimited(*limit)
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
	c.MaxMsgs, c.MaxBytes = cmp.Or(c.MaxMsgs, present.MaxMsgs), cmp.Or(c.MaxBytes, present.MaxBytes)
	c.MaxAge, c.Duplicates = cmp.Or(c.MaxAge, present.MaxAge), cmp.Or(c.Duplicates, present.Duplicates)
	c.fillIn()
	return c
}

// applyTo creates the stream if need be, and stores the settings. If they are refused, it changes nothing: CheckSubjects
// checks every right that the later operations need.
func (n *streamNote) applyTo(tx *broker.Tx, stream string) error {
	c, stored := n.Config, *n
	stored.Config.Subjects = nil // the engine stores them
	note, err := noteOf(stored)
	if err = cmp.Or(tx.CheckSubjects(stream, c.Subjects), err); err != nil {
		return err
	}
	err = tx.CreateStream(stream)
	had, _ := tx.Retention(stream)
	retention := core.Retention{
		MaxAge: milliseconds(c.MaxAge), MaxBytes: max(c.MaxBytes, 0), MaxEntries: max(c.MaxMsgs, 0), KeepUnacked: had.KeepUnacked,
		RefuseWhenFull: c.Discard == discardNew && (c.MaxBytes > 0 || c.MaxMsgs > 0), DropAcked: c.Retention != byLimits,
	}
	if err == nil && retention != had {
		err = tx.SetRetention(stream, retention)
	}
	return cmp.Or(err, tx.SetSubjects(stream, c.Subjects), tx.SetStreamNote(stream, settingsNote, note),
		tx.SetIdempotencySeconds(stream, seconds(c.Duplicates)))
}
