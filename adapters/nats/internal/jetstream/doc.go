// Package jetstream serves the JetStream API on a broker's streams and groups.
// It may import broker, core, this adapter's package protocol, and the leaves under internal.
//
// A JetStream stream is a stream, and a consumer, pull or push, is a group. One that needs no acknowledgements and is
// not durable is a [core.View] instead, which lives only in memory. Settings that the engine has no place for are
// stored as notes on the stream or group.
//
// All state in memory is the shard's own data, and is guarded by its Tx: the consumers, their pulls and listeners, and
// the caches of notes. It must change in the same step as the groups do. Clients are reached only through [Inboxes].
//
// # Rights
//
// API requests, publishes, pulls and acknowledgements run in a Tx that acts for their user. They use Tx.Unchecked
// where an answer needs a fact that the user could not ask for, such as the sequence number in a PubAck. One consumer
// serves several users. So its Feed and its Timers act for the broker, and each turn of the Feed checks the user of
// each pull or listener.
//
// # Files
//
//	jetstream.go        the JetStream type, and what it needs from the server
//	api.go              the table of API requests, and how one is run
//	errors.go           JetStream's error codes
//	settings.go         notes, and the decoding of requests
//	time.go             timestamps and durations
//	streams.go          creating, updating, deleting and listing streams
//	stream_config.go    a stream's configuration, mapped to the engine's settings
//	stream_check.go     which configurations, and which changes to them, are refused
//	stream_limits.go    the limits that a stream sets for its consumers
//	stream_info.go      describing a stream
//	messages.go         getting, deleting and purging stored messages
//	direct.go           direct get, which key-value clients read with
//	publish.go          storing a message, and its PubAck
//	publish_lifetime.go the headers for rollups and TTLs
//	republish.go        publishing a copy of each stored message
//	consumer.go         a consumer in memory: lookup, rights, its timer and removal
//	consumer_config.go  a consumer's configuration, mapped to a group's policy
//	consumer_put.go     creating and updating consumers
//	consumer_info.go    describing, listing and deleting consumers
//	consumer_pause.go   pausing consumers
//	consumer_reset.go   moving a consumer to another message
//	pull.go             pull requests, their expiry and their heartbeats
//	deliver.go          the Feed that deals entries out to pulls
//	push.go             push consumers: their listeners, turns and heartbeats
//	push_flow.go        flow control and rate limits
//	advisory.go         telling of messages that were given up
//	observe.go          what the server needs to show requests to subscribers
//	ack.go              ack subjects, and the acknowledgements sent to them
//
// # The path of one pull
//
//  1. A client publishes on $JS.API.CONSUMER.MSG.NEXT.<stream>.<consumer>, with its inbox as the reply subject.
//     The server calls [JetStream.Consume].
//  2. JetStream.pull finds the consumer, checks the user, and queues a pull. It starts or wakes the consumer's Feed.
//  3. The Feed gets a turn at the end of that step, and whenever the group has more to deliver. delivery.credit
//     adds up what the pulls want. A pull is skipped while its client's output is full.
//  4. The Feed reads the group, and offers each entry to delivery.accept. That makes the message and its ack subject,
//     and assigns the message to the next pull that can take it.
//  5. delivery.finish sends the messages to their inboxes, and ends the pulls that are complete. The client's Outbox
//     holds each message until its delivery is durable.
//  6. If the pull is still waiting at its deadline, its Timer wakes the Feed, and delivery.onDue sends a
//     heartbeat or a timeout. The Feed stops when no pull is left.
//  7. The client publishes on the ack subject, and Consume calls JetStream.acknowledge.
//
// # The path of one push
//
//  1. A push consumer stays in memory, listed under its deliver subject. Without a listener it has no Feed.
//  2. A client subscribes to that subject, and the server calls [JetStream.Subscribed]. consumer.bind finds that there
//     is a listener, and starts the Feed.
//  3. In each turn, delivery.pushCredit asks how much the listeners can take, delivery.acceptPushed makes the messages,
//     and delivery.finishPush sends them. The Feed then pauses until they are durable.
//  4. When the last listener unsubscribes or loses its right, the next turn calls bind again, which stops the Feed.
package jetstream
