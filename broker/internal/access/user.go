// Package access has the users, their rights, and the state of each client's login.
// It may import core, config and broker/internal/pubsub.
package access

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/glob"
	"github.com/weirmq/weir/internal/placeholder"
	"github.com/weirmq/weir/internal/subject"
)

var (
	// ErrNoLogin means that the broker has users, and the client has not logged in as one.
	ErrNoLogin = errors.New("log in first")
	// ErrDenied means that the user lacks a right.
	ErrDenied = core.ErrDenied
)

// Right is something that may be done with a stream.
type Right uint8

const (
	// List is seeing its name among others. Any other right includes it.
	List Right = iota
	// Describe is seeing its counts, settings and groups, but no entry. Read and Consume include it.
	Describe
	// Read is ranges and tails.
	Read
	// Consume is making and joining groups, and acknowledging.
	Consume
	// Write is adding entries. MayAppend also checks their fields.
	Write
	// Manage includes the others, and is deleting and reconfiguring.
	Manage
)

func (r Right) String() string {
	return [...]string{"list", "describe", "read", "consume", "write", "manage"}[r]
}

// User is who a client acts as. A reload updates its rights, and a user that a reload has removed has
// none. It is safe for concurrent use. A nil User has every right.
//
// The May methods return nil, or an error that matches ErrNoLogin or ErrDenied and says what is lacking.
type User struct {
	name     string
	clientID string
	users    *Users
	granted  atomic.Pointer[role]      // nil: none
	base     *User                     // if WithClientID made this User, the one whose role applies
	own      atomic.Pointer[ownRights] // the latest personal role that was used, filled in
}

// WithClientID returns the same user, for whom {client_id} in its rights stands for id.
func (u *User) WithClientID(id string) *User {
	return &User{name: u.name, clientID: id, users: u.users, base: cmp.Or(u.base, u)}
}

func (u *User) role() *role {
	if u.base != nil {
		u = u.base
	}
	return u.granted.Load()
}

// filled returns a personal role as it applies to this user.
func (u *User) filled(r *role) *ownRights {
	own := u.own.Load()
	if own == nil || own.from != r {
		own = r.fill(placeholder.Values{User: u.name, ClientID: u.clientID})
		u.own.Store(own)
	}
	return own
}

// Name is "" for a client that has not logged in.
func (u *User) Name() string {
	if u == nil {
		return ""
	}
	return u.name
}

func (u *User) allows(test func(*config.User) bool) bool {
	if u == nil {
		return true
	}
	r := u.role()
	if r == nil || r.Admin {
		return r != nil
	} else if r.personal {
		return test(&u.filled(r).User)
	}
	return test(&r.User)
}

// denial is an ErrDenied with a text of its own.
type denial string

func (d denial) Error() string { return string(d) }
func (d denial) Unwrap() error { return ErrDenied }

func (u *User) deny(format string, args ...any) error {
	if u.name == "" {
		return ErrNoLogin
	}
	text := fmt.Sprintf("user %q may not ", u.name) + fmt.Sprintf(format, args...)
	if r := u.role(); r != nil && r.personal && u.filled(r).leftOut != nil {
		text += fmt.Sprintf(" (%v)", u.filled(r).leftOut)
	}
	return denial(text)
}

// MayEnter checks only that the client has logged in, if it has to.
func (u *User) MayEnter() error {
	if u == nil || u.role() != nil {
		return nil
	}
	return u.deny("connect")
}

// IsAdmin reports whether the user has every right.
func (u *User) IsAdmin() bool { return u.allows(func(*config.User) bool { return false }) }

// MayAdminister checks that the user is an admin.
func (u *User) MayAdminister() error {
	if u.IsAdmin() {
		return nil
	}
	return u.deny("do what only an admin may")
}

// MayMonitor checks that the user may read the whole broker's status and metrics.
func (u *User) MayMonitor() error {
	if u.allows(func(c *config.User) bool { return c.Monitor }) {
		return nil
	}
	return u.deny("read the broker's status")
}

// OnlyMonitors reports whether the user is a monitor, and has no other right.
func (u *User) OnlyMonitors() bool {
	if u == nil {
		return false
	}
	r := u.role()
	return r != nil && r.onlyMonitors
}

// MayCreate reports whether the user may create any stream at all.
func (u *User) MayCreate() bool {
	return u.allows(func(c *config.User) bool { return len(c.Streams.Write)+len(c.Streams.Manage) > 0 })
}

// TranscriptPrefix starts the names of the streams that record stopped scripts. They hold other users' data, and an
// operator acts on what they say. So only admins have rights to them, whatever a user's patterns match.
const TranscriptPrefix = "weir:stopped-scripts:"

// Has reports whether the user has a right to a stream, which need not exist.
func (u *User) Has(r Right, stream string) bool {
	if strings.HasPrefix(stream, TranscriptPrefix) {
		return u.IsAdmin()
	}
	return u.allows(func(c *config.User) bool {
		in := func(patterns []string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, stream) })
		}
		s := &c.Streams
		return in(s.Manage) || r <= Read && in(s.Read) || (r <= Describe || r == Consume) && in(s.Consume) || (r == List || r == Write) && in(s.Write)
	})
}

// May is like Has, but returns the reason for a refusal.
func (u *User) May(r Right, stream string) error {
	if u.Has(r, stream) {
		return nil
	}
	return u.deny("%s stream %.200q", r, stream)
}

// MayAppend needs Write, and the right to publish on the entry's subject if it has one.
// An entry that claims to be a dead letter also needs Write on its origin. The fields are as for Append.
func (u *User) MayAppend(stream string, fields [][]byte) error {
	if u.IsAdmin() {
		return nil
	}
	err := u.May(Write, stream)
	for i := 0; i+1 < len(fields) && err == nil; i += 2 {
		switch string(fields[i]) {
		case core.SubjectField:
			err = u.MayPublish(string(fields[i+1]))
		case pubsub.OriginField:
			err = u.May(Write, string(fields[i+1]))
		}
	}
	return err
}

// MayGiveID checks an ID that a client has chosen for an entry. An ID in the last possible millisecond needs
// Manage, because it could leave the stream's other writers without IDs. Any lower ID leaves them 2^64.
func (u *User) MayGiveID(stream string, id core.ID) error {
	if id.Ms < math.MaxUint64 || u.Has(Manage, stream) {
		return nil
	}
	return u.deny("use up the IDs of stream %.200q", stream)
}

// MaySetPolicy needs Manage. A change of the dead-letter stream also needs Write on the new one.
func (u *User) MaySetPolicy(stream string, present, next core.Policy) error {
	if err := u.May(Manage, stream); err != nil || next.DeadLetter == "" || next.DeadLetter == present.DeadLetter {
		return err
	}
	return u.May(Write, next.DeadLetter)
}

func matchesAny(filters []string, name string, fits func(filter, name string) bool) bool {
	return slices.ContainsFunc(filters, func(filter string) bool { return fits(filter, name) })
}

// MayPublish checks the right to publish on a subject. No further right is needed if a stream captures it.
func (u *User) MayPublish(on string) error {
	if u.allows(func(c *config.User) bool { return matchesAny(c.Subjects.Write, on, subject.Match) }) {
		return nil
	}
	return u.deny("publish on %.200q", on)
}

// Hears reports whether the user may receive the messages that are published on a subject.
func (u *User) Hears(on string) bool {
	return u.allows(func(c *config.User) bool { return matchesAny(c.Subjects.Read, on, subject.Match) })
}

// HearsOffer is Hears for an offer. An entry that names no subject also needs Read on its stream.
func (u *User) HearsOffer(o *pubsub.Offer) bool {
	return u.Hears(o.Subject) && (!o.Unaddressed || u.Has(Read, o.Stream))
}

// MaySubscribe refuses a subscription that could receive nothing. For any other subscription,
// HearsOffer decides about each message.
func (u *User) MaySubscribe(opts pubsub.SubscribeOptions[*User]) error {
	if u.allows(func(c *config.User) bool {
		if opts.Match != nil {
			return len(c.Subjects.Read) > 0
		} else if opts.Filter != "" {
			return matchesAny(c.Subjects.Read, opts.Filter, subject.Overlap)
		}
		return matchesAny(c.Subjects.Read, opts.Subject, subject.Match)
	}) {
		return nil
	} else if opts.Match != nil {
		return u.deny("subscribe to anything")
	}
	return u.deny("subscribe to %.200q", opts.Filter+opts.Subject)
}

// MayCapture checks that the user may make a stream store the subjects that match a filter. That needs the
// rights to read and to publish on all of them.
func (u *User) MayCapture(filter string) error {
	if u.allows(func(c *config.User) bool {
		return matchesAny(c.Subjects.Read, filter, subject.Covers) && matchesAny(c.Subjects.Write, filter, subject.Covers)
	}) {
		return nil
	}
	return u.deny("capture the subjects %.200q", filter)
}

// transaction is a *broker.Tx.
type transaction interface {
	As(*User, func())
	Redrive(string, core.RedriveOptions) (core.Redriven, error)
}

// Redrive calls Tx.Redrive as this user.
func (u *User) Redrive(tx transaction, deadLetters string, opts core.RedriveOptions) (result core.Redriven, err error) {
	tx.As(u, func() { result, err = tx.Redrive(deadLetters, opts) })
	return result, err
}
