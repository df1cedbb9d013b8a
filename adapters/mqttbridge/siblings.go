package mqttbridge

import (
	"strings"

	"github.com/weirmq/weir/config"
)

// earlierBridges returns the sound bridges that stand before item in the file. A
// conflict between items is thus reported once, by the last of them.
func earlierBridges(cfg *config.Config, item config.Adapter) (earlier []*keys) {
	before := cfg.Adapters
	for i, other := range cfg.Adapters {
		if other == item { // the last match, since one item may be listed twice
			before = cfg.Adapters[:i]
		}
	}
	for _, other := range before {
		if strings.EqualFold(other.Type, typeName) {
			if k, err := decodeKeys(other); err == nil {
				earlier = append(earlier, k)
			}
		}
	}
	return earlier
}

// checkDistinct refuses a bridge that would share another's groups and state, or
// take over its connection.
func checkDistinct(k *keys, earlier []*keys, item config.Adapter) error {
	for _, other := range earlier {
		if other.Name == k.Name {
			return item.Errorf("name", "another %s is called %q", typeName, k.Name)
		}
		for _, id := range []string{k.ClientID, k.outClientID()} {
			if k.sameRemote(other) && (id == other.ClientID || id == other.outClientID()) {
				return item.Errorf("client_id", "bridge %q connects to the same remote as %q too, so each would disconnect the other", other.Name, id)
			}
		}
	}
	return nil
}
