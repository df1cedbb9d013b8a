package jetstream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// The values of a consumer's ack_policy and deliver_policy.
const (
	ackExplicit = "explicit"
	ackAll      = "all"
	ackNone     = "none"

	deliverAll     = "all"
	deliverLast    = "last"
	lastPerSubject = "last_per_subject"
	deliverNew     = "new"
	fromSequence   = "by_start_sequence"
	fromTime       = "by_start_time"
)

const (
	defaultAckWait    = 30 * time.Second
	defaultMaxPending = 1000
	defaultMaxWaiting = 512
	maxMaxWaiting     = 100_000
	defaultInactivity = 5 * time.Second
	minHeartbeat      = 100 * time.Millisecond
	maxDeliverSubject = 1024 // bytes; a client's SUB line must have room for it
)

// matchAll is how storage format 1 recorded that a client had removed a filter.
var matchAll = []string{">"}

type consumerConfig struct {
	Name           string            `json:"name,omitempty"`
	Durable        string            `json:"durable_name,omitempty"`
	Description    string            `json:"description,omitempty"`
	DeliverPolicy  string            `json:"deliver_policy"`
	StartSequence  uint64            `json:"opt_start_seq,omitempty"`
	StartTime      *time.Time        `json:"opt_start_time,omitempty"`
	AckPolicy      string            `json:"ack_policy"`
	AckWait        time.Duration     `json:"ack_wait,omitempty"`
	MaxDeliver     int64             `json:"max_deliver,omitempty"`
	BackOff        []time.Duration   `json:"backoff,omitempty"`
	FilterSubject  string            `json:"filter_subject,omitempty"`
	FilterSubjects []string          `json:"filter_subjects,omitempty"`
	ReplayPolicy   string            `json:"replay_policy"`
	MaxWaiting     int               `json:"max_waiting,omitempty"`
	MaxAckPending  int64             `json:"max_ack_pending,omitempty"`
	HeadersOnly    bool              `json:"headers_only,omitempty"`
	MaxBatch       int64             `json:"max_batch,omitempty"`
	MaxExpires     time.Duration     `json:"max_expires,omitempty"`
	MaxBytes       int64             `json:"max_bytes,omitempty"`
	Inactivity     time.Duration     `json:"inactive_threshold,omitempty"`
	DeliverSubject string            `json:"deliver_subject,omitempty"`
	DeliverGroup   string            `json:"deliver_group,omitempty"`
	FlowControl    bool              `json:"flow_control,omitempty"`
	Heartbeat      time.Duration     `json:"idle_heartbeat,omitempty"`
	RateLimit      uint64            `json:"rate_limit_bps,omitempty"`
	PauseUntil     time.Time         `json:"pause_until,omitzero"`
	Replicas       int               `json:"num_replicas"`
	InMemory       bool              `json:"mem_storage,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
}

// consumerNote is the configuration that a group was last given over NATS. The group's own policy and filter override it.
type consumerNote struct {
	Created time.Time      `json:"created,omitzero"`
	Native  bool           `json:"native,omitempty"` // the group was created over NATS
	Config  consumerConfig `json:"config"`
	// Maker is the user who created the consumer. That user may delete it, unless it is durable.
	Maker string `json:"maker,omitempty"`
	// Sender is the user who set the deliver subject. Deliveries rest on that user's right to publish there.
	Sender string `json:"sender,omitempty"`
}

func (c *consumerConfig) filters() []string {
	return append(filtersOf(c.FilterSubject), c.FilterSubjects...)
}

// isView reports whether the consumer can be a view, because it has only its position to remember.
func (c *consumerConfig) isView() bool { return c.Durable == "" && c.AckPolicy == ackNone }

func (c *consumerConfig) check() error {
	switch {
	case c.DeliverPolicy == lastPerSubject && len(c.filters()) == 0:
		return badStart.with("consumer delivery policy is deliver last per subject, but optional filter subject is not set")
	case c.ReplayPolicy != "" && c.ReplayPolicy != "instant":
		return badConsumer.unsupported("a replay policy other than instant")
	case c.Replicas < 0:
		return &apiError{400, 10133, "replicas count cannot be negative"}
	case c.MaxWaiting > maxMaxWaiting:
		return badConsumer.unsupported("max_waiting above 100,000")
	case !slices.Contains([]string{ackExplicit, ackAll, ackNone}, c.AckPolicy):
		return badConsumer.unsupported("an ack policy other than explicit, all and none")
	case !slices.Contains([]string{deliverAll, deliverLast, lastPerSubject, deliverNew, fromSequence, fromTime}, c.DeliverPolicy):
		return badJSON.with("invalid JSON: the deliver policy is unknown")
	case (c.DeliverPolicy == fromSequence) != (c.StartSequence > 0) || (c.DeliverPolicy == fromTime) == (c.StartTime == nil):
		return badStart.with("consumer delivery policy is %s, which does not fit its optional start sequence or time", c.DeliverPolicy)
	case c.Name != "" && c.Durable != "" && c.Name != c.Durable:
		return &apiError{400, 10132, "Consumer Durable and Name have to be equal if both are provided"}
	case c.AckPolicy == ackNone && c.MaxAckPending > 0:
		return &apiError{400, 10082, "consumer requires ack policy for max ack pending"}
	case c.MaxDeliver > 0 && int64(len(c.BackOff)) > c.MaxDeliver:
		return &apiError{400, 10116, "max deliver is required to be > length of backoff values"}
	case c.MaxWaiting < 0 || min(c.MaxBatch, c.MaxBytes) < 0 || min(c.AckWait, c.MaxExpires, c.Inactivity, c.Heartbeat) < 0:
		return badConsumer.with("the consumer's waits and limits on requests can not be negative")
	case len(c.BackOff) > core.MaxBackoffSteps || slices.ContainsFunc(append([]time.Duration{max(c.AckWait, 1)}, c.BackOff...), outOfRange):
		return badConsumer.with("ack_wait and up to %d backoff values must be above zero and at most 3650 days", core.MaxBackoffSteps)
	}
	return cmp.Or(c.checkPush(), c.checkFilters())
}

// reservedPrefixes start the subjects that JetStream itself uses.
var reservedPrefixes = []string{apiPrefix, ackPrefix, flowPrefix, eventPrefix}

func (c *consumerConfig) checkPush() error {
	to := c.DeliverSubject
	tokens := strings.Split(to, ".")
	switch {
	case to == "" && c.RateLimit > 0:
		return &apiError{400, 10086, "consumer in pull mode can not have rate limit set"}
	case to == "" && c.Heartbeat > 0:
		return &apiError{400, 10088, "consumer idle heartbeat requires a push based consumer"}
	case to == "" && c.FlowControl:
		return &apiError{400, 10089, "consumer flow control requires a push based consumer"}
	case to == "":
		return nil
	case slices.Contains(tokens, "*") || slices.Contains(tokens, ">"):
		return &apiError{400, 10079, "consumer deliver subject has wildcards"}
	case len(to) > maxDeliverSubject || protocol.SafeSubject(to) != to ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(to, prefix) }):
		return &apiError{400, 10112, "invalid push consumer deliver subject"}
	case c.MaxWaiting != 0:
		return &apiError{400, 10080, "consumer in push mode can not set max waiting"}
	case c.Heartbeat > 0 && c.Heartbeat < minHeartbeat:
		return &apiError{400, 10083, "consumer idle heartbeat needs to be >= 100ms"}
	case c.FlowControl && c.Heartbeat == 0:
		return &apiError{400, 10108, "consumer with flow control also needs heartbeats"}
	}
	return nil
}

func outOfRange(wait time.Duration) bool { return wait <= 0 || milliseconds(wait) > core.MaxWait }

func (c *consumerConfig) checkFilters() error {
	if c.FilterSubject != "" && len(c.FilterSubjects) > 0 {
		return &apiError{400, 10136, "consumer cannot have both FilterSubject and FilterSubjects specified"}
	}
	filters := c.filters()
	for i, filter := range filters {
		if filter == "" {
			return &apiError{400, 10139, "consumer filter in FilterSubjects cannot be empty"}
		} else if err := subject.CheckFilter(filter); err != nil {
			return badStream.with("invalid subject: %v", err)
		} else if i == core.MaxFilters {
			return badConsumer.with("a consumer may have %d filters", core.MaxFilters)
		} else if slices.ContainsFunc(filters[:i], func(other string) bool { return subject.Covers(other, filter) || subject.Covers(filter, other) }) {
			return &apiError{400, 10138, "consumer subject filters cannot overlap"}
		}
	}
	return nil
}

// withDefaults completes a configuration for a consumer that was created over NATS.
func (c consumerConfig) withDefaults() consumerConfig {
	if c.AckPolicy != ackNone {
		c.AckWait, c.MaxAckPending = cmp.Or(c.AckWait, defaultAckWait), cmp.Or(c.MaxAckPending, defaultMaxPending)
	}
	if c.Durable == "" {
		c.Inactivity = cmp.Or(c.Inactivity, defaultInactivity)
	}
	c.fillIn()
	return c
}

// over completes a configuration for a group that was not created over NATS. What is not given keeps its present value.
func (c consumerConfig) over(present *consumerConfig) consumerConfig {
	if c.AckWait == 0 && len(c.BackOff) == 0 {
		c.AckWait, c.BackOff = present.AckWait, present.BackOff
	}
	if len(c.filters()) == 0 {
		c.FilterSubject, c.FilterSubjects = present.FilterSubject, present.FilterSubjects
	}
	c.Durable, c.MaxDeliver, c.MaxAckPending = present.Durable, cmp.Or(c.MaxDeliver, present.MaxDeliver), cmp.Or(c.MaxAckPending, present.MaxAckPending)
	c.fillIn()
	return c
}

// fillIn puts the settings into the form in which JetStream reports them.
func (c *consumerConfig) fillIn() {
	c.MaxAckPending = orUnlimited(c.MaxAckPending)
	if c.AckPolicy == ackNone {
		c.MaxAckPending = 0
	}
	c.MaxDeliver, c.ReplayPolicy = orUnlimited(c.MaxDeliver), "instant"
	if c.DeliverSubject == "" {
		c.MaxWaiting = cmp.Or(c.MaxWaiting, defaultMaxWaiting)
	}
	if len(c.BackOff) > 0 {
		c.AckWait = c.BackOff[0]
	}
}

// checkUpdate returns an error if c changes a setting that is fixed at creation. A group that was not created over NATS
// starts as a pull consumer, so it may change between pull and push.
func (c *consumerConfig) checkUpdate(present *consumerConfig, native bool) error {
	var what string
	switch pulls, pulled := c.DeliverSubject == "", present.DeliverSubject == ""; {
	case c.DeliverPolicy != present.DeliverPolicy:
		what = "deliver policy"
	case c.StartSequence != present.StartSequence:
		what = "start sequence"
	case !sameJSON(c.StartTime, present.StartTime):
		what = "start time"
	case c.AckPolicy != present.AckPolicy:
		what = "ack policy"
	case c.isView() != present.isView():
		what = "durable name"
	case pulls != pulled && !native:
		return nil
	case c.Heartbeat != present.Heartbeat:
		what = "heart beats"
	case c.FlowControl != present.FlowControl:
		what = "flow control"
	case pulled && !pulls:
		return badConsumer.with("can not update pull consumer to push based")
	case pulls && !pulled:
		return badConsumer.with("can not update push consumer to pull based")
	case c.MaxWaiting != present.MaxWaiting:
		what = "max waiting"
	default:
		return nil
	}
	return badConsumer.with("%s can not be updated", what)
}

// waits returns a policy's AckWait and Backoff. The shortest JetStream backoff becomes AckWait, and is subtracted from
// every step: [5s, 30s] becomes an AckWait of 5s and a Backoff of [0s, 25s].
func (c *consumerConfig) waits() (ackWait int64, backoff []int64) {
	if len(c.BackOff) == 0 {
		return milliseconds(c.AckWait), nil
	}
	ackWait = milliseconds(slices.Min(c.BackOff))
	for _, wait := range c.BackOff {
		backoff = append(backoff, milliseconds(wait)-ackWait)
	}
	return ackWait, backoff
}

func (c *consumerConfig) hasWaitsOf(p *core.Policy) bool {
	ackWait, backoff := c.waits()
	return ackWait == p.AckWait && slices.Equal(backoff, p.Backoff)
}

// setFromGroup overwrites the settings that the engine keeps for a group.
func (c *consumerConfig) setFromGroup(p *core.Policy, filters []string) {
	acks := c.AckPolicy != ackNone // otherwise the policy has none of them
	if acks {
		c.MaxDeliver, c.MaxAckPending = p.MaxDeliveries, p.MaxPending
	}
	if acks && !c.hasWaitsOf(p) {
		c.AckWait, c.BackOff = duration(p.AckWait), nil
		for i := 0; p.AckWait > 0 && i < len(p.Backoff); i++ {
			c.BackOff = append(c.BackOff, duration(p.AckWait+p.Backoff[i]))
		}
	}
	if !slices.Equal(c.filters(), filters) && (c.filters() != nil || !slices.Equal(filters, matchAll)) {
		c.FilterSubject, c.FilterSubjects = "", filters
		if len(filters) == 1 {
			c.FilterSubject, c.FilterSubjects = filters[0], nil
		}
	}
	c.fillIn()
}
