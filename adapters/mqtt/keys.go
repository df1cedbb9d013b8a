package mqtt

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/mqtt/internal/server"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

type keys struct {
	broker.ListenConfig `yaml:",inline"`
	Origins             []string       `yaml:"origins"`
	MaxQueued           *int64         `yaml:"max_queued"`
	MaxQueuedBytes      *config.Size   `yaml:"max_queued_bytes"`
	MaxSessionExpiry    *time.Duration `yaml:"max_session_expiry"`
	MaxInflight         *int64         `yaml:"max_inflight"`
}

// expirySeconds returns max_session_expiry in the unit of MQTT, rounded up, or nil.
func (k *keys) expirySeconds() *int64 {
	if k.MaxSessionExpiry == nil {
		return nil
	}
	return new(int64(math.Ceil(k.MaxSessionExpiry.Seconds())))
}

// sharedOptions returns the limits of sessions. All listeners share their sessions, so a limit that one listener sets
// applies to all. It is an error if two set different values.
func sharedOptions(cfg *config.Config, item config.Adapter, own *keys) (server.Options, error) {
	var errs []error
	limit := func(key string, fallback, most int64, of func(*keys) *int64) int64 {
		value := of(own)
		if value != nil && (*value < 1 || *value > most) {
			errs = append(errs, item.Errorf(key, "expected from 1 to %d, got %d", most, *value))
		}
		for _, other := range cfg.Adapters {
			var k keys
			if !strings.EqualFold(other.Type, typeName) || other.Decode(&k) != nil || of(&k) == nil {
				continue
			}
			if fallback = *of(&k); value != nil && *value != fallback {
				errs = append(errs, item.Errorf(key, "another mqtt listener has %d, and they share their sessions: give it once", fallback))
			}
			break
		}
		return fallback
	}
	opts := server.Options{
		MaxQueued:        limit("max_queued", 0, math.MaxInt32, func(k *keys) *int64 { return k.MaxQueued }),
		MaxQueuedBytes:   limit("max_queued_bytes", 0, 1<<50, func(k *keys) *int64 { return (*int64)(k.MaxQueuedBytes) }),
		MaxSessionExpiry: uint32(limit("max_session_expiry", 0, math.MaxUint32-1, (*keys).expirySeconds)),
		MaxInflight:      int(limit("max_inflight", 32, server.MaxWindow, func(k *keys) *int64 { return k.MaxInflight })),
	}
	return opts, errors.Join(errs...)
}
