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
	SysInterval         *time.Duration `yaml:"sys_interval"`
}

// seconds returns a duration in the unit of MQTT, rounded up, or nil.
func seconds(d *time.Duration) *int64 {
	if d == nil {
		return nil
	}
	return new(int64(math.Ceil(d.Seconds())))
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
		MaxSessionExpiry: uint32(limit("max_session_expiry", 0, math.MaxUint32-1, func(k *keys) *int64 { return seconds(k.MaxSessionExpiry) })),
		MaxInflight:      int(limit("max_inflight", 32, server.MaxWindow, func(k *keys) *int64 { return k.MaxInflight })),
		SysInterval:      time.Second * time.Duration(limit("sys_interval", 10, 24*60*60, func(k *keys) *int64 { return seconds(k.SysInterval) })),
	}
	return opts, errors.Join(errs...)
}
