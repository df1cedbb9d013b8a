// Package server is an MQTT server on a broker's subjects, consumer groups and hidden streams. It may import broker,
// core, and the packages for MQTT's packets and topics.
//
// # Who owns what
//
// A conn is one client's connection: its options, topic aliases, parser and encoder. A [broker.Pump] runs it on one
// reading and one writing goroutine, and the shard's lock guards none of its fields. A shardState is the shard's MQTT
// data: sessions, subscriptions, shares, queues and retained messages. A connected session has an attachment, which
// holds its window.
// All of these change in the same steps as the stored state, so they may be used only inside a Tx.
//
// A Tx releases the shard's lock in Step, and when it reads the disk before the step's first change. After a function
// that "may release the lock", the caller must check that its attachment has not ended.
//
// # One message, from PUBLISH to the subscriber's PUBACK
//
//  1. conn.Read parses the publisher's PUBLISH, checks it, and maps its topic to a subject.
//  2. conn.Run has the shard's lock. attachment.handlePublish calls shardState.publish, which calls Tx.PublishNow.
//     If a stream captures the subject, the broker appends an entry.
//  3. In the same step, the broker calls shardState.route with the matching fanouts and shares. route makes a
//     delivery for each session, except offline ones that a fanout's queue serves as they are.
//     For a durable session at QoS 1, shardState.enqueue stores the message in a queue.
//  4. recipient.stored adds the delivery to the subscriber's window. If the subscriber is offline or behind,
//     attachment.refill reads the message from the queue later.
//  5. attachment.sendReady gives it a packet ID, stores that in a lease, and puts it in the subscriber's outbox.
//     handlePublish puts the publisher's PUBACK in the publisher's outbox.
//  6. Once the step is durable, the outboxes release both packets, and conn.Encode writes them.
//  7. The subscriber's PUBACK passes through conn.Read and conn.Run to attachment.handleAcks. lease.settle releases the
//     queue's entry, and attachment.fillWindow sends the next message.
//
// # The same for a member of a group
//
// A shared subscription at QoS 1 or 2 to a stream's topics joins a consumer group, and needs no queue. At SUBSCRIBE,
// attachment.join adds a [broker.Member] and starts its [broker.Feed]. A message then takes 1 and 2 above, and:
//
//  3. handlePublish queues the publisher's PUBACK, and attachment.handle calls Tx.Step.
//  4. Tx.Step gives the Feed a turn. It reads as many entries as membership.Room allows, and calls membership.deliver.
//  5. membership.send gives each entry a packet ID, records it in the window, and queues an entryBatch.
//  6. Once the step is durable, conn.encodeEntries writes the PUBLISH packets.
//  7. The subscriber's PUBACK reaches attachment.handleAcks. membership.settle calls Tx.Ack, and
//     attachment.fillWindow wakes the Feed.
//
// # Files
//
//	server, limits          Server, shardState, and the limits
//	conn*                   a connection: CONNECT, reading and checking packets, writing them
//	attachment, session     a session with and without a connection, takeover and expiry
//	access                  who owns a session, and what it may be sent
//	publish, message        publishing, and a message's form in the broker
//	delayed, will           messages that are published later
//	retained*               retained messages: their index, searching it, and sending them
//	subscribe, subscription SUBSCRIBE and UNSUBSCRIBE, and a session's filters
//	fanout                  the subscriptions with one filter, and which of them route may skip
//	task_queue              work that a message with many recipients leaves to later steps
//	route                   choosing a message's recipients and queues
//	window*                 sending to one client, its acknowledgements, and reading its backlog
//	member*                 shared subscriptions that read a consumer group
//	share*                  shared subscriptions to topics that no stream captures
//	queue*                  messages on disk, and removing those that nobody needs
//	backlog, span, lease    a session's stored messages: those not yet sent, and those in flight
//	sys*, traffic           the broker's figures under $SYS, and counting packets for them
//	keeper                  refusing publishers when there is no room, and reporting backlogs
//	stored_*, load, migrate the stored formats, and reading them at a start
package server
