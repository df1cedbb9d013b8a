// Package mqtt runs the same scenarios against every server in one table, on
// topics that no stream captures. A scenario expects what the OASIS
// specifications require and, where they leave a choice, what Weir chose.
// differences_test.go lists where Mosquitto does something else.
package mqtt

import (
	"slices"
	"sync"
	"testing"

	listener "github.com/weirmq/weir/adapters/mqtt"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// server is an MQTT broker that lets anyone do anything.
type server struct {
	name      string
	mosquitto bool
	// start returns the address of a new process, which ends with the test.
	start func(t *testing.T) string
}

var servers = []server{
	{name: "weir", start: func(t *testing.T) string {
		return adaptertest.Start(t, `adapters: [{type: mqtt, listen: "127.0.0.1:0"}]`, listener.Type).Addr()
	}},
	{name: "mosquitto", mosquitto: true, start: func(t *testing.T) string {
		// The window is Mosquitto's default. Its packets have no limit unless one is set.
		return testserver.StartMosquitto(t, "persistence false", "max_inflight_messages 20", "max_packet_size 1048576").Addr
	}},
}

type scenario struct {
	name     string
	versions []mqtttest.Version
	play     func(s *scene)
}

var (
	both    = []mqtttest.Version{mqtttest.V311, mqtttest.V5}
	only311 = both[:1]
	only5   = both[1:]
)

// together are the scenarios that keep to their own topics and client IDs.
var together = slices.Concat(
	keepAlive, wills, delayedWills, expiry, // these wait for the server's clock, so they start first
	delivery, topics, retained, connecting, sessions, resending, subscriptions, shared,
	properties, limits, aliases, faults, clients, levels,
)

// atOnce bounds the scenarios in progress. t.Parallel would allow one per core,
// and most of them only wait.
const atOnce = 48

func TestScenarios(t *testing.T) {
	testserver.SkipIfShort(t)
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			stage := scene{T: t, mosquitto: server.mosquitto, addr: server.start(t)}
			stage.playAll(alone, 1)
			stage.playAll(together, atOnce)
		})
	}
}

func (s scene) playAll(scenarios []scenario, limit int) {
	var playing sync.WaitGroup
	slots := make(chan struct{}, limit)
	for _, scenario := range scenarios {
		for _, version := range scenario.versions {
			slots <- struct{}{}
			s := s
			s.version = version
			playing.Go(func() {
				defer func() { <-slots }()
				s.run(scenario.name+"/"+version.String(), scenario.play)
			})
		}
	}
	playing.Wait()
}
