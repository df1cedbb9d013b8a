// Command watermill runs a Watermill router on JetStream push consumers. Its argument is the server's HOST:PORT.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/ThreeDotsLabs/watermill/message"
)

var (
	url    = "nats://" + os.Args[1]
	logger = watermill.NopLogger{}
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	time.AfterFunc(time.Minute, func() { log.Fatal("gave up waiting") })
	ctx := context.Background()
	publisher := must(nats.NewPublisher(nats.PublisherConfig{URL: url, JetStream: nats.JetStreamConfig{AutoProvision: true, TrackMsgId: true}}, logger))

	// Each order is published twice with one ID, before any consumer exists.
	var want []string
	for i := range 20 {
		order := message.NewMessage(fmt.Sprint("order-", i), fmt.Append(nil, "tea ", i))
		order.Metadata.Set("customer", "ann")
		check(publisher.Publish("orders", order, order))
		want = append(want, fmt.Sprint("ann owes for tea ", i))
	}

	// Three subscribers share a durable consumer. One order fails twice, and comes back after a delay.
	workers := must(nats.NewSubscriber(nats.SubscriberConfig{
		URL: url, QueueGroupPrefix: "billing", SubscribersCount: 3, NakDelay: nats.NewStaticDelay(20 * time.Millisecond),
		JetStream: nats.JetStreamConfig{AutoProvision: true, DurablePrefix: "billing"},
	}, logger))
	var handled, failures atomic.Int32
	router := must(message.NewRouter(message.RouterConfig{}, logger))
	router.AddHandler("bill", "orders", workers, "invoices", publisher, func(order *message.Message) ([]*message.Message, error) {
		handled.Add(1)
		if order.UUID == "order-7" && failures.Add(1) <= 2 {
			return nil, errors.New("try again")
		}
		invoice := fmt.Appendf(nil, "%s owes for %s", order.Metadata.Get("customer"), order.Payload)
		return []*message.Message{message.NewMessage(watermill.NewUUID(), invoice)}, nil
	})

	// An ephemeral consumer reads the results.
	reader := must(nats.NewSubscriber(nats.SubscriberConfig{URL: url, JetStream: nats.JetStreamConfig{AutoProvision: true}}, logger))
	invoices := must(reader.Subscribe(ctx, "invoices"))
	go func() { check(router.Run(ctx)) }()
	var got []string
	for range want {
		invoice := <-invoices
		got = append(got, string(invoice.Payload))
		invoice.Ack()
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || handled.Load() != 22 {
		log.Fatalf("%d deliveries, want 22; the invoices are:\n%s", handled.Load(), strings.Join(got, "\n"))
	}
	check(router.Close())
	fmt.Println("ok")
}
