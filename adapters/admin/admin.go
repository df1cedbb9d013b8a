// Package admin serves a JSON API, Prometheus metrics, health checks and the web console over HTTP. docs/admin.md
// describes them. Each request's transactions act for its user. The shard's lock guards none of the package's state.
//
// It may import broker, core, config and the shared internal packages, but no other adapter.
package admin

import (
	"errors"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// Type is the adapter that broker.yaml calls "admin".
var Type = broker.AdapterType{Name: "admin", New: newServer}

type adapterKeys struct {
	broker.ListenConfig `yaml:",inline"`
	Origins             []string `yaml:"origins"`
	Hosts               []string `yaml:"hosts"`
}

func newServer(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k := adapterKeys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:8222"}}
	if err := item.Decode(&k); err != nil {
		return nil, err
	}
	origins, badOrigins := upgrade.ParseOrigins(item, k.Origins)
	hosts, badHosts := parseHosts(item, k.Hosts)
	if err := errors.Join(k.Check(cfg, item), badOrigins, badHosts); err != nil {
		return nil, err
	}
	return &server{
		listen:    broker.ListenOptions{Config: k.ListenConfig, Item: item, Refusal: upgrade.Unavailable(), HealthChecks: true},
		guard:     guard{origins: origins, hosts: hosts},
		heartbeat: heartbeat,
		backups:   make(chan struct{}, mostBackups),
	}, nil
}
