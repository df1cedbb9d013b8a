// Package nats runs the same nats.go and CLI scenarios against every server in one
// table. A scenario expects what nats-server does, and differences_test.go lists
// where Weir does something else.
package nats

import (
	"slices"
	"sync"
	"testing"

	listener "github.com/weirmq/weir/adapters/nats"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// server speaks NATS with JetStream, has no streams, and lets anyone do anything.
type server struct {
	name       string
	natsServer bool
	// start returns the address of a new process, which ends with the test.
	start func(t *testing.T) string
}

var servers = []server{
	{name: "weir", start: func(t *testing.T) string {
		return adaptertest.Start(t, `adapters: [{type: nats, listen: "127.0.0.1:0"}]`, listener.Type).Addr()
	}},
	{name: "nats-server", natsServer: true, start: func(t *testing.T) string { return testserver.StartNATS(t).Addr }},
}

type scenario struct {
	name string
	play func(s *scene)
}

// together are the scenarios that keep to their own subjects and streams.
var together = slices.Concat(
	consuming, redelivery, lateness, expiring, buckets, // these wait for the server's clock, so they start first
	core, wire, faults, streams, limits, retention, publishing, messages, bySubject, directGets, consumers, positions,
	fetching, pulls, pushes, operating, advisories, acks, ordered, older, unsupported, commands,
)

// atOnce bounds the scenarios in progress. t.Parallel would allow one per core,
// and most of them only wait.
const atOnce = 12

func TestScenarios(t *testing.T) {
	testserver.SkipIfShort(t)
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			stage := scene{T: t, natsServer: server.natsServer}
			for _, scenario := range alone {
				stage.run(scenario.name, func(s *scene) {
					s.addr = server.start(s.T)
					scenario.play(s)
				})
			}
			stage.addr = server.start(t)
			stage.playAll(together)
		})
	}
}

func (s scene) playAll(scenarios []scenario) {
	var playing sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, scenario := range scenarios {
		slots <- struct{}{}
		playing.Go(func() {
			defer func() { <-slots }()
			s.run(scenario.name, scenario.play)
		})
	}
	playing.Wait()
}
