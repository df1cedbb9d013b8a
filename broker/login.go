package broker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/config"
)

const (
	// loginTime is how long a client has for its TLS handshake and its login, and
	// loginBytes how much it may send before that.
	loginTime  = 10 * time.Second
	loginBytes = 64 << 10
	// mostRequired is how many rights a connection's standing requests are noted for.
	mostRequired = 1024
	// strangerRead is the most that a stranger's Read returns, so that little is parsed ahead of its login.
	strangerRead = 1 << 10
	// defaultUser is who a password without a name is for.
	defaultUser = "default"
)

var (
	// ErrBadLogin does not say whether the name or the password is wrong.
	ErrBadLogin = errors.New("the user name or password is wrong")
	// ErrLoginsBusy means that a login was not tried, because too many from its address have failed.
	ErrLoginsBusy = errors.New("too many logins from this address have failed; try again later")
)

// login is who a connection is.
type login struct {
	user atomic.Pointer[User]
	left atomic.Int64 // the bytes that it may send as a stranger

	mu       sync.Mutex // guards the fields below
	account  *account   // nil for a stranger
	deadline *time.Timer
	required map[grant]struct{}
	beyond   *config.User // its rights when it had required too many to note, or nil
}

type grant struct {
	right  Right
	stream string
}

// User returns who the client is. Until it has logged in that is a stranger, who has
// every right if the broker has no users, and otherwise none. A client certificate logs
// its user in during the first Read or Write.
func (c *Conn) User() *User { return c.login.user.Load() }

// Login makes the client a user, who for "" is "default". It may take seconds, so it is called outside a Tx. After
// an error the client is who it was. If the broker has no users it does nothing.
func (c *Conn) Login(ctx context.Context, name, password string) error {
	b := c.listener.b
	if !b.NeedsLogin() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTime/2)
	defer cancel()
	defer c.place.Checking()()
	// Those who get one user's password wrong do not hold up the others. Made-up names share a line.
	name = cmp.Or(name, defaultUser)
	a, target := b.users.accounts.Load().byName[name], ""
	if a != nil {
		target = name
	}
	ok, _ := b.logins.Attempt(ctx, c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr(), target, func() (ok bool) {
		a, ok = b.users.verify(ctx, name, password, c.Gone)
		return ok
	})
	if ok && !c.Admit() {
		return ErrNoRoom
	} else if ok && c.become(a) {
		return nil
	}
	b.failedLogins.Add(1)
	// A name that is nobody's may be a password in the wrong place.
	c.listener.warn("a login failed", "client", c.RemoteAddr().String(), "user", target, "failed_so_far", b.failedLogins.Load())
	if ctx.Err() != nil {
		return ErrLoginsBusy
	}
	return ErrBadLogin
}

// Logout makes the client who it was before any Login.
func (c *Conn) Logout() {
	if !c.become(c.certified()) {
		c.become(nil)
	}
}

// become takes nil for a stranger. It reports false if a reload has just replaced the account.
func (c *Conn) become(a *account) bool {
	l, us := &c.login, &c.listener.b.users
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a != nil && !us.current(a):
		return false
	case a != nil:
		l.user.Store(a.user)
	case l.account != nil || l.user.Load() == nil:
		stranger := &us.stranger
		if c.guarded() {
			stranger = new(User) // who gains nothing if a reload takes this node's users away
		}
		l.user.Store(stranger)
		l.left.Store(loginBytes)
		if c.listener.b.NeedsLogin() || c.guarded() || c.tls != nil {
			c.startDeadline()
		}
	}
	if l.account != a {
		l.account, l.required, l.beyond = a, nil, nil
	}
	return true
}

// guarded reports whether the client has called a follower that has users.
func (c *Conn) guarded() bool { return c.passed != nil && c.passed.NeedsLogin }

// startDeadline is called with login.mu held.
func (c *Conn) startDeadline() {
	if c.login.deadline != nil {
		c.login.deadline.Stop()
	}
	c.login.deadline = time.AfterFunc(c.listener.loginTime, func() {
		if c.User().MayEnter() != nil || c.tls != nil && !c.secured.Load() {
			c.listener.warn("closed a connection that had not logged in within 10 s", "client", c.RemoteAddr().String())
			_ = c.Close() // it may be closed already
		}
	})
}

func (c *Conn) stopDeadline() {
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	if c.login.deadline != nil {
		c.login.deadline.Stop()
	}
}

// Require is User().May for a request that goes on, such as a blocked read or a
// subscription. A reload that takes the right away closes the connection.
func (c *Conn) Require(r Right, stream string) error {
	l := &c.login
	l.mu.Lock()
	defer l.mu.Unlock()
	err := c.User().May(r, stream)
	if len(l.required) >= mostRequired && l.beyond == nil {
		l.beyond = c.User().rights.Load()
	} else if err == nil && l.account != nil && len(l.required) < mostRequired {
		if l.required == nil {
			l.required = map[grant]struct{}{}
		}
		l.required[grant{r, stream}] = struct{}{}
	}
	return err
}

// revoked reports whether a reload has ended the client's welcome.
func (c *Conn) revoked(neededLogin bool) bool {
	l, b := &c.login, c.listener.b
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.account == nil {
		return b.NeedsLogin() && !neededLogin || !b.NeedsLogin() && c.guarded()
	} else if !b.users.current(l.account) || l.beyond != nil && l.beyond != c.User().rights.Load() {
		return true
	}
	for g := range l.required {
		if !c.User().Has(g.right, g.stream) {
			return true
		}
	}
	return false
}
