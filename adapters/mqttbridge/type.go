// Package mqttbridge connects streams to the topics of another MQTT broker, at
// least once in both directions.
package mqttbridge

import (
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter "mqtt-bridge".
var Type = broker.AdapterType{Name: "mqtt-bridge", New: newAdapter}

func newAdapter(_ *config.Config, item config.Adapter) (broker.Adapter, error) {
	return nil, item.Errorf("type", "this build cannot run a bridge")
}
