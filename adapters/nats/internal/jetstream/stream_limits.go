package jetstream

import (
	"cmp"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
)

// consumerLimits are a stream's defaults for its consumers, and also the most that they may ask for.
type consumerLimits struct {
	Inactivity    time.Duration `json:"inactive_threshold,omitempty"`
	MaxAckPending int64         `json:"max_ack_pending,omitempty"`
}

// applyTo gives a consumer's configuration the defaults, and checks it against the limits.
func (l consumerLimits) applyTo(c *consumerConfig) error {
	c.Inactivity = cmp.Or(c.Inactivity, max(l.Inactivity, 0))
	if c.AckPolicy != ackNone {
		c.MaxAckPending = cmp.Or(c.MaxAckPending, max(l.MaxAckPending, 0))
	}
	return l.check(c)
}

func (l consumerLimits) check(c *consumerConfig) error {
	if l.MaxAckPending > 0 && c.MaxAckPending > l.MaxAckPending {
		return errorKind{400, 10121}.with("consumer max ack pending exceeds system limit of %d", l.MaxAckPending)
	} else if l.Inactivity > 0 && c.Inactivity > l.Inactivity {
		return errorKind{400, 10153}.with("consumer inactive threshold exceeds system limit of %v", l.Inactivity)
	}
	return nil
}

// checkConsumers refuses limits that some of a stream's consumers exceed.
func (js *JetStream) checkConsumers(tx *broker.Tx, stream string, l consumerLimits) error {
	const mostNamed = 10
	var over []string
	for _, name := range js.consumerNames(tx, stream) {
		if c, err := js.consumer(tx, stream, name); err == nil && l.check(new(c.config(tx))) != nil {
			if over = append(over, name); len(over) == mostNamed {
				break
			}
		}
	}
	if len(over) > 0 {
		return errorKind{500, 10069}.with("change to limits violates consumers: %s", strings.Join(sortedEscaped(over), ", "))
	}
	return nil
}
