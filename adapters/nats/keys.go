package nats

import (
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

type keys struct {
	broker.ListenConfig `yaml:",inline"`
	Domain              jetstream.Domain `yaml:"domain"`
}

// sharedDomain returns the JetStream domain. All listeners share one JetStream, so the domain that one of them sets
// applies to all. It is an error if two set different ones.
func sharedDomain(cfg *config.Config, item config.Adapter, own jetstream.Domain) (jetstream.Domain, error) {
	if err := own.Check(); err != nil {
		return "", item.Errorf("domain", "%v", err)
	}
	for _, other := range cfg.Adapters {
		var k keys
		if !strings.EqualFold(other.Type, item.Type) || other.Decode(&k) != nil || k.Domain == "" {
			continue
		} else if own != "" && own != k.Domain {
			return "", item.Errorf("domain", "another nats listener has %q, and they share one JetStream: give it once", k.Domain)
		}
		return k.Domain, nil
	}
	return own, nil
}
