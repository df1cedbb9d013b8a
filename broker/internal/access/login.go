package access

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

const (
	// mostRequired is how many standing rights a Login records one by one.
	mostRequired = 1024
	// defaultUser is the user of a password that comes without a name.
	defaultUser = "default"
)

var (
	// ErrBadLogin does not say whether the name or the password is wrong.
	ErrBadLogin = errors.New("the user name or password is wrong")
	// ErrLoginsBusy means that a login was not tried, because too many from its address have failed, or too
	// many are waiting.
	ErrLoginsBusy = errors.New("too many logins from this address have failed, or too many are waiting; try again later")
)

// Login records which user one connection acts as. It is safe for concurrent use.
type Login struct {
	// From is the client's address, and Closed is closed with its connection. They are set before the Login is used.
	From   net.Addr
	Closed <-chan struct{}
	users  *Users
	// forced is set for a client that a follower with users has passed on. Such a client must log in
	// even if a reload removes all of this node's users.
	forced bool
	user   atomic.Pointer[User]

	mu       sync.Mutex         // guards the fields below
	account  *account           // nil until the client has logged in
	required map[grant]struct{} // the rights that its blocked reads and subscriptions need
	overflow *role              // its rights at the moment when required became full, or nil
}

type grant struct {
	right  Right
	stream string
}

// NewLogin returns the Login of a client that has not logged in. With forced, the client has to log in even
// if there are no users.
func (us *Users) NewLogin(forced bool) *Login {
	l := &Login{users: us, forced: forced}
	l.become(nil)
	return l
}

// User returns the client's user. Until the client has logged in, that is a user without a name, who has every
// right if the broker has no users and none otherwise.
func (l *Login) User() *User { return l.user.Load() }

// Attempt is a client's try at logging in with a password.
type Attempt struct {
	Name, Password string
	From           netip.Addr
	// Gone reports whether the client has disconnected.
	Gone func() bool
	// Admit is called if the password is right. Its error refuses the login.
	Admit func() error
	// Failed is called for the log if the login fails. user is empty unless the name is a user's, because an
	// unknown name may be a password in the wrong place.
	Failed func(user string, failuresSoFar int64)
}

// Try checks a password, which may take a minute. After an error the client's user is unchanged.
func (l *Login) Try(ctx context.Context, try Attempt) error {
	us, name := l.users, cmp.Or(try.Name, defaultUser)
	// Failures are throttled for each user separately. All unknown names count as one user.
	g, known, wait := guess{us.accounts.Load().byName[name], *us.digest(name, try.Password)}, "", loginWait
	if g.account != nil {
		known = name
	}
	if g.account.inFleet() {
		wait = fleetLoginWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := us.throttle.attempt(ctx, try.From, known, g, func() error { return us.verify(ctx, g, try.Password, try.Gone) })
	if err == nil {
		if err := try.Admit(); err != nil || l.become(g.account) {
			return err
		}
	}
	try.Failed(known, us.failures.Add(1))
	return cmp.Or(err, ErrBadLogin)
}

// SetClientID makes {client_id} stand for id, until the client logs in or out again. If the ID or the user's name
// cannot stand in one of the user's rights, it returns the reason, and the other rights apply.
func (l *Login) SetClientID(id string) (unfit error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.User().WithClientID(id)
	l.user.Store(u)
	if r := u.role(); r != nil && r.personal {
		return u.filled(r).unfit()
	}
	return nil
}

// Reset makes the client the user of its certificate, whose common name may be nil. If that is nobody's, the
// client is no longer logged in. Reset reports whether it has logged the client out.
func (l *Login) Reset(commonName *string) (loggedOut bool) {
	if commonName != nil {
		if a := l.users.accounts.Load().byCertificate[*commonName]; a != nil && l.become(a) {
			return false
		}
	}
	loggedOut = l.User().Name() != ""
	l.become(nil)
	return loggedOut
}

// become logs the client in, or out if a is nil. It reports false if a reload has just replaced the account.
func (l *Login) become(a *account) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a != nil && !l.users.current(a):
		return false
	case a != nil:
		l.user.Store(a.user)
	case l.forced:
		l.user.Store(&User{users: l.users})
	default:
		l.user.Store(&l.users.anonymous)
	}
	if l.account != a {
		l.account, l.required, l.overflow = a, nil, nil
	}
	return true
}

// Require checks a right that the client goes on using, as a blocked read does, and records it for Revoked.
func (l *Login) Require(r Right, stream string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.User().May(r, stream); err != nil || l.account == nil {
		return err
	}
	if l.required == nil {
		l.required = map[grant]struct{}{}
	}
	if len(l.required) < mostRequired {
		l.required[grant{r, stream}] = struct{}{}
	} else if l.overflow == nil {
		l.overflow = l.User().role()
	}
	return nil
}

// Revoked reports whether the client must be disconnected after a reload. neededLogin says whether there
// were users before the reload.
func (l *Login) Revoked(neededLogin bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.account == nil {
		if l.users.NeedsLogin() {
			return !neededLogin
		}
		return l.forced
	}
	if !l.users.current(l.account) || l.overflow != nil && l.overflow != l.User().role() {
		return true
	}
	for g := range l.required {
		if !l.User().Has(g.right, g.stream) {
			return true
		}
	}
	return false
}

// Actor is who a transaction acts for: a connection, a user, or with the zero value the broker itself.
type Actor struct {
	login *Login
	user  *User
}

// ForLogin returns the Actor for whichever user a connection is logged in as at each moment.
func ForLogin(l *Login) Actor { return Actor{login: l} }

// ForUser returns the Actor for one user, or for the broker if u is nil.
func ForUser(u *User) Actor { return Actor{user: u} }

// User returns the user whose rights apply. It is nil for the broker, which has every right.
func (a Actor) User() *User {
	if a.login != nil {
		return a.login.User()
	}
	return a.user
}

// From returns the address of the Actor's connection, or nil if it has none.
func (a Actor) From() net.Addr {
	if a.login != nil {
		return a.login.From
	}
	return nil
}

// Closed returns a channel that is closed with the Actor's connection, or nil if it has none.
func (a Actor) Closed() <-chan struct{} {
	if a.login != nil {
		return a.login.Closed
	}
	return nil
}

// Require is Login.Require for a connection, and User.May otherwise.
func (a Actor) Require(r Right, stream string) error {
	if a.login != nil {
		return a.login.Require(r, stream)
	}
	return a.user.May(r, stream)
}
