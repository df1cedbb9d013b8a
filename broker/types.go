package broker

import (
	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

type (
	// Tx is exclusive use of the shard. It embeds [core.Tx], and checks its user's rights.
	Tx = shard.Tx
	// Commit is a position in the log that a result depends on.
	Commit = shard.Commit
	// Timer is a function that Tx.Schedule runs at a time.
	Timer = shard.Timer
	// Waiter is a request that Tx.Wait has put off until a stream changes.
	Waiter = shard.Waiter
	// WaitOptions says what a Waiter waits for.
	WaitOptions = shard.WaitOptions
	// Reader is a consumer in a group.
	Reader = shard.Reader
	// StorageInfo describes memory and disk.
	StorageInfo = shard.StorageInfo
	// Activity is the statistics that a broker can give without a Tx.
	Activity = shard.Activity
)

type (
	// Feed pushes a stream's entries to a client, as far as the client has credit.
	Feed = shard.Feed
	// FeedOptions describes a Feed to Tx.StartFeed.
	FeedOptions = shard.FeedOptions
	// Credit is how much a client can take.
	Credit = shard.Credit
	// Batch is what one turn of a Feed has read.
	Batch = shard.Batch
	// Delivered is an entry with its count of deliveries.
	Delivered = shard.Delivered
	// Source is where a Feed's entries come from.
	Source = shard.Source
	// GroupSource reads from a group as a consumer that is no Member.
	GroupSource = shard.GroupSource
	// ViewSource reads through a core.View.
	ViewSource = shard.ViewSource
	// Member is a connected consumer.
	Member = shard.Member
	// MemberOptions describes a Member.
	MemberOptions = shard.MemberOptions
	// Pace is a protocol's own flow control for a Member.
	Pace = shard.Pace
	// Tail follows a stream without joining a group.
	Tail = shard.Tail
	// TailOptions says where a Tail starts and what it passes on.
	TailOptions = shard.TailOptions
	// Tailed is the next part of a stream.
	Tailed = shard.Tailed
	// Outbox holds a connection's output until it is durable.
	Outbox[T any] = shard.Outbox[T]
	// Cost is what an item counts as, in an Outbox and towards max_client_memory.
	Cost = shard.Cost
	// Pages is memory that the output of several connections may refer to, such as a stream's entries.
	Pages = budget.Pages
	// RequestReader counts a request that an adapter reads into a buffer of its own.
	RequestReader = budget.Request
)

type (
	// Message is the unit of protocols that have no fields.
	Message = pubsub.Message
	// Header is a name and value beside a message's payload.
	Header = pubsub.Header
	// Offer is a message on its way to a live subscriber.
	Offer = pubsub.Offer
	// SubscribeOptions says which subjects a subscriber wants.
	SubscribeOptions = shard.SubscribeOptions
	// Subscription is a live subscriber.
	Subscription = shard.Subscription
	// PublishOptions varies Tx.PublishNow.
	PublishOptions = shard.PublishOptions
	// Published is what became of a message.
	Published = shard.Published
	// Audience is subscriptions that receive each message in one call.
	Audience[T any] = shard.Audience[T]
	// Keeper is an adapter that stores messages for absent subscribers.
	Keeper = shard.Keeper
	// Backlog is what a Keeper holds for one subscriber.
	Backlog = shard.Backlog
	// Backlogs sums up the backlogs of one kind.
	Backlogs = shard.Backlogs
)

type (
	// Listener gives an adapter the connections to its port.
	Listener = listen.Listener
	// ListenOptions describes an adapter's port.
	ListenOptions = listen.Options
	// ListenConfig is the keys that every listening adapter has.
	ListenConfig = listen.Config
	// TLSConfig is a listener's key "tls".
	TLSConfig = listen.TLSConfig
	// Conn is a client's connection.
	Conn = listen.Conn
	// User is who a client acts as. A nil User has every right.
	User = access.User
	// UserSet tells whether all of many users may receive a message.
	UserSet = access.UserSet
	// Session proves that a user has logged in earlier.
	Session = access.Session
	// Right is something that may be done with a stream.
	Right = access.Right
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
	ErrRemoved    = shard.ErrRemoved     // An operator has removed the Member's consumer.
	ErrNoLogin    = access.ErrNoLogin    // The broker has users, and the client has not logged in.
	ErrDenied     = access.ErrDenied     // The user lacks a right.
	ErrBadLogin   = access.ErrBadLogin   // The user name or the password is wrong.
	ErrLoginsBusy = access.ErrLoginsBusy // Too many logins from the client's address have failed, or too many are waiting.
	ErrNoMemory   = budget.ErrDropped    // A read has ended, because the client was dropped at max_client_memory.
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

// TranscriptPrefix starts the names of the streams that record stopped Lua scripts. Only admins have rights to them.
const TranscriptPrefix = access.TranscriptPrefix
