package broker

import (
	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// Transactions, and what they can wait for.

type (
	Tx          = shard.Tx          // Tx is exclusive use of the shard. It embeds [core.Tx], and checks its user's rights.
	Commit      = shard.Commit      // Commit is a position in the log that a result depends on.
	Timer       = shard.Timer       // Timer is a function that Tx.Schedule runs at a time.
	Waiter      = shard.Waiter      // Waiter is a request that Tx.Wait has put off until a stream changes.
	WaitOptions = shard.WaitOptions // WaitOptions says what a Waiter waits for.
	Reader      = shard.Reader      // Reader is a consumer in a group.
	StorageInfo = shard.StorageInfo // StorageInfo describes memory and disk.
	Activity    = shard.Activity    // Activity is the statistics that a broker can give without a Tx.
)

// Pushing entries to clients.

type (
	Feed          = shard.Feed          // Feed pushes a stream's entries to a client, as far as the client has credit.
	FeedOptions   = shard.FeedOptions   // FeedOptions describes a Feed to Tx.StartFeed.
	Credit        = shard.Credit        // Credit is how much a client can take.
	Batch         = shard.Batch         // Batch is what one turn of a Feed has read.
	Delivered     = shard.Delivered     // Delivered is an entry with its count of deliveries.
	Source        = shard.Source        // Source is where a Feed's entries come from.
	GroupSource   = shard.GroupSource   // GroupSource reads from a group as a consumer that is no Member.
	ViewSource    = shard.ViewSource    // ViewSource reads through a core.View.
	Member        = shard.Member        // Member is a connected consumer.
	MemberOptions = shard.MemberOptions // MemberOptions describes a Member.
	Pace          = shard.Pace          // Pace is a protocol's own flow control for a Member.
	Tail          = shard.Tail          // Tail follows a stream without joining a group.
	TailOptions   = shard.TailOptions   // TailOptions says where a Tail starts and what it passes on.
	Tailed        = shard.Tailed        // Tailed is the next part of a stream.
	Outbox[T any] = shard.Outbox[T]     // Outbox holds a connection's output until it is durable.
)

// Messages and live subscriptions.

type (
	Message          = pubsub.Message         // Message is the unit of protocols that have no fields.
	Header           = pubsub.Header          // Header is a name and value beside a message's payload.
	Offer            = pubsub.Offer           // Offer is a message on its way to a live subscriber.
	SubscribeOptions = shard.SubscribeOptions // SubscribeOptions says which subjects a subscriber wants.
	Subscription     = shard.Subscription     // Subscription is a live subscriber.
	PublishOptions   = shard.PublishOptions   // PublishOptions varies Tx.PublishNow.
	Published        = shard.Published        // Published is what became of a message.
	Audience[T any]  = shard.Audience[T]      // Audience is subscriptions that receive each message in one call.
	Keeper           = shard.Keeper           // Keeper is an adapter that stores messages for absent subscribers.
	Backlog          = shard.Backlog          // Backlog is what a Keeper holds for one subscriber.
	Backlogs         = shard.Backlogs         // Backlogs sums up the backlogs of one kind.
)

// Connections and users.

type (
	Listener      = listen.Listener  // Listener gives an adapter the connections to its port.
	ListenOptions = listen.Options   // ListenOptions describes an adapter's port.
	ListenConfig  = listen.Config    // ListenConfig is the keys that every listening adapter has.
	TLSConfig     = listen.TLSConfig // TLSConfig is a listener's key "tls".
	Conn          = listen.Conn      // Conn is a client's connection.
	User          = access.User      // User is who a client acts as. A nil User has every right.
	Right         = access.Right     // Right is something that may be done with a stream.
)

// The rights to a stream, which docs/access.md describes.
const (
	List     = access.List
	Describe = access.Describe
	Read     = access.Read
	Consume  = access.Consume
	Write    = access.Write
	Manage   = access.Manage
)

// MaxWindow is the most unacknowledged entries that a Member may have.
const MaxWindow = shard.MaxWindow

// HeaderPrefix and a header's name make the name of the field that stores the header.
const HeaderPrefix = pubsub.HeaderPrefix

// The headers that an adapter adds to a stored message, if its protocol has no other place for these facts.
const (
	IDHeader         = pubsub.IDHeader
	DeliveriesHeader = pubsub.DeliveriesHeader
	SubjectHeader    = pubsub.SubjectHeader
)

// The broker's errors. Package core has those of the engine.
var (
	ErrClosed     = commit.ErrClosed     // The broker is closing or closed.
	ErrNotLeader  = replica.ErrNotLeader // Nothing was done, because this node does not lead its cluster.
	ErrDeposed    = replica.ErrDeposed   // The node has stopped leading. The work may or may not take effect.
	ErrTakenOver  = shard.ErrTakenOver   // Another Member has joined under the same name.
	ErrNoLogin    = access.ErrNoLogin    // The broker has users, and the client has not logged in.
	ErrDenied     = access.ErrDenied     // The user lacks a right.
	ErrBadLogin   = access.ErrBadLogin   // The user name or the password is wrong.
	ErrLoginsBusy = access.ErrLoginsBusy // Too many logins from the client's address have failed.
	ErrNoRoom     = listen.ErrNoRoom     // The login was right, but the broker has reached max_connections.
)

// NewOutbox returns an Outbox that is full at limit bytes. A [Pump] has one of its own.
func NewOutbox[T any](b *Broker, limit int) *Outbox[T] {
	return shard.NewOutbox[T](b.latest().shard, limit)
}

// NewAudience returns an Audience that calls receive once for each message, with the values of the matching
// subscriptions. receive runs in the publisher's step, and its Tx acts for the broker.
func NewAudience[T any](receive func(tx *Tx, offer Offer, matched []T)) *Audience[T] {
	return shard.NewAudience(receive)
}

// MessageOf returns an entry as a message. The payload must not be changed.
func MessageOf(stream string, entry core.Entry) Message { return pubsub.MessageOf(stream, entry) }

// SubjectOf returns an entry's subject: its "_subject" field, or else the name of its stream.
func SubjectOf(stream string, entry core.Entry) string { return pubsub.SubjectOf(stream, entry) }
