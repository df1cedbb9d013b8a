package nats

import (
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pusher makes a push consumer, with a new name and deliver subject unless it has them.
func (s *scene) pusher(config consumerConfig) jetstream.PushConsumer {
	s.Helper()
	if config.Durable == "" && config.Name == "" {
		config.Durable = unique("pushed")
	}
	if config.DeliverSubject == "" {
		config.DeliverSubject = unique("deliver")
	}
	return must(s.stream.CreatePushConsumer(s.ctx, config))(s)
}

// listen subscribes to a push consumer's deliver subject, in its queue group.
func (s *scene) listen(c jetstream.PushConsumer) *nats.Subscription {
	s.Helper()
	config := c.CachedInfo().Config
	return s.subscribe(s.conn(), config.DeliverSubject, config.DeliverGroup)
}

func (s *scene) bound(c jetstream.PushConsumer, want bool) {
	s.Helper()
	becomes(s, "push_bound", func() bool { return must(c.Info(s.ctx))(s).PushBound }, want)
}

// pushed returns the next messages, which should have these sequences.
func (s *scene) pushed(sub *nats.Subscription, want ...int) (all []*nats.Msg) {
	s.Helper()
	for _, sequence := range want {
		m := s.next(sub)
		equal(s, "the sequence and payload", []any{int(must(m.Metadata())(s).Sequence.Stream), string(m.Data)}, []any{sequence, payload(sequence)})
		all = append(all, m)
	}
	return all
}

var pushes = []scenario{
	{"a push consumer delivers only while somebody listens", func(s *scene) {
		s.fill("a", "b")
		c := s.pusher(consumerConfig{})
		to := c.CachedInfo().Config.DeliverSubject
		s.subscribe(s.conn(), to, "others")
		s.bound(c, false)
		sub := s.listen(c)
		for i, m := range s.pushed(sub, 1, 2) {
			equal(s, "the subject", m.Subject, s.subjects("a", "b")[i])
			s.ok(m.AckSync())
		}
		s.bound(c, true)
		s.ok(sub.Unsubscribe())
		s.bound(c, false)
		s.fill("a")
		info := must(c.Info(s.ctx))(s)
		equal(s, "left, unacknowledged and max_waiting", []int{int(info.NumPending), info.NumAckPending, info.Config.MaxWaiting}, []int{1, 0, 0})
		s.pushed(s.listen(c), 3)
	}},
	{"a wildcard subscription is no listener, and gets copies", func(s *scene) {
		s.fill("a")
		prefix := unique("deliver")
		tap := s.subscribe(s.conn(), prefix+".*", "")
		c := s.pusher(consumerConfig{DeliverSubject: prefix + ".x"})
		equal(s, "bound", must(c.Info(s.ctx))(s).PushBound, false)
		s.pushed(s.listen(c), 1)
		s.pushed(tap, 1)
	}},
	{"a deliver group shares the messages", func(s *scene) {
		s.fill()
		c := s.pusher(consumerConfig{DeliverGroup: "workers"})
		got := make(chan *nats.Msg, 100)
		for range 2 {
			must(s.conn().ChanQueueSubscribe(c.CachedInfo().Config.DeliverSubject, "workers", got))(s)
		}
		s.fill(times(60)...)
		var sequences []int
		shares := map[*nats.Subscription]int{}
		for range 60 {
			m := receive(s, "a message", got)
			sequences = append(sequences, int(must(m.Metadata())(s).Sequence.Stream))
			shares[m.Sub]++
		}
		slices.Sort(sequences)
		equal(s, "the sequences", sequences, span(1, 60))
		equal(s, "the workers that had some", len(shares), 2)
	}},
	{"what a vanished subscriber held is pushed again", func(s *scene) {
		s.fill("a", "a")
		c := s.pusher(consumerConfig{AckWait: moment, MaxAckPending: 1})
		lost := s.connect()
		s.pushed(s.subscribe(lost, c.CachedInfo().Config.DeliverSubject, ""), 1)
		lost.Close()
		s.bound(c, false)
		again := s.pushed(s.listen(c), 1)[0]
		equal(s, "redelivered", must(again.Metadata())(s).NumDelivered > 1, true)
	}},
	{"a new deliver subject", func(s *scene) {
		s.fill("a")
		c := s.pusher(consumerConfig{AckWait: time.Hour})
		sub, config := s.listen(c), c.CachedInfo().Config
		s.pushed(sub, 1)
		config.DeliverSubject = unique("deliver")
		equal(s, "the error while it is bound", s.apiError(errorOf(s.stream.UpdatePushConsumer(s.ctx, config))).ErrorCode, 10013)
		s.ok(sub.Unsubscribe())
		s.bound(c, false)
		s.pushed(s.listen(must(s.stream.UpdatePushConsumer(s.ctx, config))(s)), 1)
	}},
	{"heartbeats and headers_only", func(s *scene) {
		s.fill("a", "a")
		sub := s.listen(s.pusher(consumerConfig{IdleHeartbeat: moment, HeadersOnly: true}))
		for range 2 {
			m := s.next(sub)
			equal(s, "the size and payload", []string{m.Header.Get(nats.MsgSize), string(m.Data)}, []string{"2", ""})
		}
		for range 2 {
			h := s.status(sub, "100 Idle Heartbeat")
			equal(s, "the last sequences", []string{h.Get("Nats-Last-Consumer"), h.Get("Nats-Last-Stream")}, []string{"2", "2"})
		}
	}},
	{"flow control stalls until it is answered", func(s *scene) {
		const n = 24
		s.fill()
		for range n {
			must(s.publish("a", strings.Repeat("x", 256<<10)))(s)
		}
		c := s.pusher(consumerConfig{FlowControl: true, IdleHeartbeat: moment, AckPolicy: jetstream.AckNonePolicy})
		sub, got, request := s.listen(c), 0, ""
		for stalled := ""; stalled == ""; {
			m := s.next(sub)
			if stalled = m.Header.Get("Nats-Consumer-Stalled"); len(m.Data) > 0 {
				got++
			} else if m.Reply != "" {
				request = m.Reply
			} else if stalled != "" {
				equal(s, "the heartbeat's subject", stalled, request)
			}
		}
		equal(s, "it has stopped early", got < n, true)
		for s.ok(s.conn().Publish(request, nil)); got < n; {
			if m := s.next(sub); len(m.Data) > 0 {
				got++
			} else if m.Reply != "" {
				s.ok(m.Respond(nil))
			}
		}
	}},
	{"a rate limit", func(s *scene) {
		s.fill()
		for range 3 {
			must(s.publish("a", strings.Repeat("x", int(s.conn().MaxPayload()/2))))(s)
		}
		// nats-server lets its largest payload pass at once, which leaves half of that for a moment.
		began, rate := time.Now(), uint64(s.conn().MaxPayload())*8/2*uint64(time.Second/moment)
		sub := s.listen(s.pusher(consumerConfig{RateLimit: rate}))
		for range 3 {
			s.next(sub)
		}
		equal(s, "a moment has passed", time.Since(began) >= moment, true)
	}},
	{"an ephemeral push consumer lasts as long as its listener", func(s *scene) {
		s.fill("a")
		for _, config := range []consumerConfig{{AckWait: time.Hour}, {AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true}} {
			config.Name, config.DeliverSubject, config.InactiveThreshold = unique("brief"), unique("deliver"), moment
			sub := s.subscribe(s.conn(), config.DeliverSubject, "")
			c := s.pusher(config)
			s.pass(2 * moment)
			s.bound(c, true)
			s.ok(sub.Unsubscribe())
			becomes(s, "the consumer is gone", func() bool { return errorOf(c.Info(s.ctx)) != nil }, true)
		}
	}},
	{"bad push settings", func(s *scene) {
		s.fill()
		s.pusher(consumerConfig{Durable: "push"})
		s.durable(consumerConfig{Durable: "pull"})
		for config, want := range map[string]jetstream.ErrorCode{
			`"deliver_subject":"x.*"`:                                                     10079,
			`"deliver_subject":"x","max_waiting":1`:                                       10080,
			`"deliver_subject":"` + s.subject("loop") + `"`:                               10081,
			`"deliver_subject":"x","idle_heartbeat":1000`:                                 10083,
			`"rate_limit_bps":1`:                                                          10086,
			`"idle_heartbeat":1000000000`:                                                 10088,
			`"flow_control":true`:                                                         10089,
			`"deliver_subject":"x","flow_control":true`:                                   10108,
			`"deliver_subject":"x..y"`:                                                    10112,
			`"deliver_subject":"$JS.API.STREAM.PURGE.x"`:                                  10112,
			`"durable_name":"push","ack_policy":"explicit"`:                               10012,
			`"durable_name":"pull","ack_policy":"explicit","deliver_subject":"somewhere"`: 10012,
		} {
			subject := "CONSUMER.CREATE." + s.name
			if name, ok := strings.CutPrefix(config, `"durable_name":"`); ok {
				subject += "." + name[:4]
			}
			equal(s, config, s.apiError(s.api(subject, `{"stream_name":"`+s.name+`","config":{`+config+`}}`).err()).ErrorCode, want)
		}
		inbox := s.subscribe(s.conn(), nats.NewInbox(), "")
		s.ok(s.conn().PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+s.name+".push", inbox.Subject, nil))
		s.status(inbox, "409 Consumer is push based")
	}},
	{"the older Subscribe binds once, and goes on where it stopped", func(s *scene) {
		js := s.older()
		s.fill("a", "b", "a")
		s.pusher(consumerConfig{Durable: "c", FilterSubject: s.subject("a"), AckWait: time.Minute, MemoryStorage: true})
		options := []nats.SubOpt{nats.Durable("c"), nats.AckWait(time.Minute), nats.ConsumerMemoryStorage()}
		sub := must(js.SubscribeSync(s.subject("a"), options...))(s)
		for _, m := range s.pushed(sub, 1, 3) {
			s.ok(m.AckSync())
		}
		s.contains("the second subscriber's error", errorOf(js.SubscribeSync(s.subject("a"), options...)).Error(), "already bound")
		s.ok(sub.Unsubscribe())
		s.bound(must(s.stream.PushConsumer(s.ctx, "c"))(s), false)
		s.fill("a")
		s.pushed(must(js.SubscribeSync(s.subject("a"), options...))(s), 4)
	}},
	{"the older Subscribe prefers a durable name to another", func(s *scene) {
		sub := must(s.older().SubscribeSync(s.subject("a"), nats.Durable("c"), nats.ConsumerName("other")))(s)
		equal(s, "the name", must(sub.ConsumerInfo())(s).Config.Name, "c")
	}},
	{"the older QueueSubscribe makes one consumer for all", func(s *scene) {
		js, got := s.older(), make(chan int, 20)
		for range 3 {
			must(js.QueueSubscribe(s.subject("a"), "workers", func(m *nats.Msg) { got <- len(m.Data) }))(s)
		}
		s.fill(times(9)...)
		for range 9 {
			equal(s, "the payload's size", receive(s, "a message", got), 2)
		}
		becomes(s, "the ack floor", func() uint64 { return must(js.ConsumerInfo(s.name, "workers"))(s).AckFloor.Stream }, 9)
		equal(s, "the consumers and further messages", []int{s.info().State.Consumers, len(got)}, []int{1, 0})
	}},
	{"the older ordered consumer replaces one that is deleted", func(s *scene) {
		js := s.older()
		s.fill("a", "b", "a")
		sub := must(js.SubscribeSync(s.subject("a"), nats.OrderedConsumer(), nats.IdleHeartbeat(moment)))(s)
		equal(s, "the messages at first", must(sub.InitialConsumerPending())(s), 2)
		s.pushed(sub, 1, 3)
		s.ok(js.DeleteConsumer(s.name, must(sub.ConsumerInfo())(s).Name))
		s.fill("a")
		s.pushed(sub, 4)
	}},
	{"subscribers see requests, pulls and acks", func(s *scene) {
		s.fill("a")
		c, watcher := s.durable(consumerConfig{Durable: "c"}), s.connect()
		var subs []*nats.Subscription
		for _, filter := range []string{"$JS.API.CONSUMER.INFO.@.*", "$JS.API.CONSUMER.MSG.NEXT.@.c", "$JS.ACK.@.>"} {
			subs = append(subs, s.subscribe(watcher, strings.ReplaceAll(filter, "@", s.name), ""))
		}
		must(c.Info(s.ctx))(s)
		s.settle(s.take(c, 1)...)
		for i, body := range []string{"", `"batch":1`, "+ACK"} {
			m := s.next(subs[i])
			s.contains("the body", string(m.Data), body)
			s.contains("the reply subject", m.Reply, "_INBOX.")
		}
	}},
}
