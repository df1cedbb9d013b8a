package nats

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var retentionSeeds = flag.Uint64("retention.seeds", 12, "how many random runs compare retention with nats-server")

// puller is a consumer with the messages that it has been given and has not answered.
type puller struct {
	jetstream.Consumer
	held []jetstream.Msg
	// fetched says that it has asked for messages, and nacked that it has given one back.
	fetched, nacked bool
}

// side is one server in a comparison.
type side struct {
	*scene
	pullers map[string]*puller
}

// stored lists the sequences of the stream's messages.
func (s *side) stored() (all []uint64) {
	state := s.info(jetstream.WithDeletedDetails(true)).State
	for sequence := state.FirstSeq; sequence <= state.LastSeq && state.Msgs > 0; sequence++ {
		if !slices.Contains(state.Deleted, sequence) {
			all = append(all, sequence)
		}
	}
	return all
}

// answer waits until the server has the answer.
func (s *side) answer(w *puller, i int, verb string) string {
	if len(w.held) == 0 {
		return "nothing held"
	}
	i %= len(w.held)
	m := w.held[i]
	w.held = slices.Delete(w.held, i, i+1)
	must(s.conn().Request(m.Reply(), []byte(verb), patience))(s.scene)
	return fmt.Sprint(verb, s.sequences(m))
}

// randomStep returns something to do on each server, which says what came of it.
func randomStep(random *rand.Rand) func(s *side) string {
	name, rest, n, roll := "c"+fmt.Sprint(random.IntN(3)), string(rune('a'+random.IntN(3))), random.IntN(4), random.IntN(100)
	filtered, ack := random.IntN(4) > 0, []jetstream.AckPolicy{jetstream.AckExplicitPolicy, jetstream.AckNonePolicy}[random.IntN(5)/4]
	deliver := []jetstream.DeliverPolicy{jetstream.DeliverAllPolicy, jetstream.DeliverNewPolicy}[random.IntN(4)/3]
	return func(s *side) string {
		w, filter := s.pullers[name], ""
		if filtered {
			filter = s.subject(rest)
		}
		switch {
		case roll < 30:
			s.fill(rest)
			return "publish " + rest
		case w == nil:
			c, err := s.stream.CreateConsumer(s.ctx, consumerConfig{Durable: name, FilterSubject: filter, AckPolicy: ack, DeliverPolicy: deliver, AckWait: time.Hour, MaxDeliver: n})
			if err == nil {
				s.pullers[name] = &puller{Consumer: c}
			}
			return fmt.Sprint("create ", name, " ", filtered, " ", rest, " ", ack, " ", deliver, ": ", err == nil)
		case roll < 60:
			batch := n + 1
			if w.nacked {
				batch = 200 // Weir delivers again in the stream's order, and nats-server in that of the naks
			}
			got := s.collect(w.FetchNoWait(batch))
			slices.SortFunc(got, func(a, b jetstream.Msg) int { return s.sequences(a)[0] - s.sequences(b)[0] })
			w.fetched = true
			if w.CachedInfo().Config.AckPolicy != jetstream.AckNonePolicy {
				w.held = append(w.held, got...)
			}
			return fmt.Sprint("fetch ", name, s.sequences(got...))
		case roll < 78:
			return name + s.answer(w, n, "+ACK")
		case roll < 82:
			return name + s.answer(w, n, "+TERM")
		case roll < 88:
			w.nacked = w.nacked || len(w.held) > 0
			return name + s.answer(w, n, "-NAK")
		case roll < 94:
			// The manual's table of differences has the changes that are left out here.
			if w.fetched || !filtered {
				return "no change"
			}
			config := w.CachedInfo().Config
			config.FilterSubject = filter
			return fmt.Sprint("filter ", name, " ", rest, ": ", errorOf(s.stream.UpdateConsumer(s.ctx, config)) == nil)
		}
		if w.nacked && w.CachedInfo().Config.MaxDeliver > 0 && s.stream.CachedInfo().Config.Retention == jetstream.InterestPolicy {
			return "no change"
		}
		s.ok(s.stream.DeleteConsumer(s.ctx, name))
		delete(s.pullers, name)
		return "delete " + name
	}
}

// TestRetentionIsThatOfNATSServer takes both servers through the same random steps, and
// compares what each step returns and which messages are left after it.
func TestRetentionIsThatOfNATSServer(t *testing.T) {
	addrs := [2]string{servers[0].start(t), servers[1].start(t)}
	for seed := range *retentionSeeds {
		scene{T: t, addr: addrs[0]}.run(fmt.Sprint("seed ", seed), func(s *scene) {
			random, other := rand.New(rand.NewPCG(seed, 0)), *s
			other.addr = addrs[1]
			config := streamConfig{Retention: []jetstream.RetentionPolicy{jetstream.InterestPolicy, jetstream.WorkQueuePolicy}[seed%2], MaxMsgs: int64(seed % 3 * 6)}
			weir, natsServer := &side{s, map[string]*puller{}}, &side{&other, map[string]*puller{}}
			weir.create(config)
			natsServer.create(config)
			var steps []string
			for range 120 {
				step := randomStep(random)
				want := step(natsServer)
				steps = append(steps, want)
				equal(s, strings.Join(steps, "\n"), step(weir), want)
				becomes(s, strings.Join(steps, "\n")+"\nthe messages of Weir and of nats-server", func() string {
					if ours, theirs := weir.stored(), natsServer.stored(); !slices.Equal(ours, theirs) {
						return fmt.Sprint(ours, " and ", theirs)
					}
					return "the same"
				}, "the same")
				steps[len(steps)-1] += fmt.Sprint(" leaves ", weir.stored())
			}
		})
	}
}
