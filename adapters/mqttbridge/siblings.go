package mqttbridge

import (
	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
)

// Plan describes the routes. MQTT 3.1.1 sends a client its own messages without marking them, so loops can be found
// only in the configuration.
func (k *keys) Plan() *bridge.Plan {
	p := &bridge.Plan{Name: k.Name, Address: k.address}
	for _, r := range k.In {
		p.In = append(p.In, bridge.PlannedRoute{Stream: r.Stream, Topic: r.Topic})
	}
	for _, r := range k.Out {
		planned := bridge.PlannedRoute{Stream: r.Stream, Topic: r.Topic}
		if r.Topic == "" {
			planned.Note = "any topic, since it names none"
		}
		p.Out = append(p.Out, planned)
	}
	return p
}

// checkClientIDs refuses a bridge that would take over another's connection. bridge.CheckSiblings reports two bridges
// with the same name.
func checkClientIDs(k *keys, earlier []*keys, item config.Adapter) error {
	for _, other := range earlier {
		if other.Name == k.Name {
			break
		}
		for _, id := range []string{k.ClientID, k.outClientID()} {
			if bridge.SameRemote(k.address, other.address) && (id == other.ClientID || id == other.outClientID()) {
				return item.Errorf("client_id", "bridge %q connects to the same remote as %q too, so each would disconnect the other", other.Name, id)
			}
		}
	}
	return nil
}
