package listen

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
)

const (
	// loginTime is how long a client has for its TLS handshake and its login. loginBytes is how much it may send
	// before it has logged in.
	loginTime  = 10 * time.Second
	loginBytes = 64 << 10
	// loginRead is the most that one Read returns before the login, so that little is parsed ahead of it.
	loginRead = 1 << 10
)

// ActorOf returns the Actor for whichever user a connection is logged in as.
func ActorOf(c *Conn) access.Actor { return access.ForLogin(c.login) }

// User returns the client's user. Until the client has logged in, that is a user without a name, who has every
// right if the broker has no users and none otherwise. A client certificate logs its user in during the first Read
// or Write.
func (c *Conn) User() *access.User { return c.login.User() }

// Login checks a password, and makes the client that user. The name "" stands for "default". Login may take
// a minute, so do not call it in a Tx. After an error the client's user is unchanged. If the broker has no users,
// Login does nothing.
func (c *Conn) Login(ctx context.Context, name, password string) error {
	if !c.port.ports.Users.NeedsLogin() {
		return nil
	}
	c.WillWait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	if !c.triedLogin.Swap(true) { // only once, or a stranger could stay by guessing
		defer c.pauseLoginTimer()()
	}
	defer c.place.Checking()()
	return c.login.Try(ctx, access.Attempt{
		Name: name, Password: password, From: c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr(), Gone: c.Gone,
		Admit: func() error {
			if !c.Admit() {
				return ErrNoRoom
			}
			return nil
		},
		Failed: func(user string, failures int64) {
			c.port.warn("a login failed", "client", c.RemoteAddr().String(), "user", user, "failed_so_far", failures)
		},
	})
}

// SetClientID makes {client_id} in the user's rights stand for id. Call it after Login.
func (c *Conn) SetClientID(id string) {
	if unfit := c.login.SetClientID(id); unfit != nil {
		c.port.warn("a client lacks a right because of its name or ID",
			"client", c.RemoteAddr().String(), "user", c.User().Name(), "id", fmt.Sprintf("%.200s", id), "reason", unfit)
	}
}

// NewSession returns a proof of the client's login, signed with a key. It reports false if the client has not
// logged in. The caller decides how long a Session lasts.
func (c *Conn) NewSession(key string) (access.Session, bool) {
	return c.login.NewSession(key, time.Now().UnixNano())
}

// Resume logs the client in by a Session, which may come from another node. It reports false if the key is another
// one, or if the user has been removed or given another password since.
func (c *Conn) Resume(key string, s access.Session) bool { return c.login.Resume(key, s) }

// Logout makes the client who it was before any Login.
func (c *Conn) Logout() {
	if c.login.Reset(c.certifiedName()) {
		c.startLoginTimer()
	}
}

// Require is User().May for a request that goes on, such as a blocked read or a subscription. A reload that takes
// the right away closes the connection.
func (c *Conn) Require(r access.Right, stream string) error { return c.login.Require(r, stream) }

// startLoginTimer gives the client loginTime and loginBytes to log in, and to finish any TLS handshake.
func (c *Conn) startLoginTimer() {
	c.loginBudget.Store(loginBytes)
	if c.User().MayEnter() == nil && c.tls == nil {
		return
	}
	c.replaceLoginTimer(time.AfterFunc(loginTime, func() {
		if c.life.Err() == nil && (c.User().MayEnter() != nil || c.tls != nil && !c.secured.Load()) {
			c.port.warn("closed a connection that had not logged in within 10 s", "client", c.RemoteAddr().String())
			_ = c.Close() // it may be closed already
		}
	}))
}

// pauseLoginTimer is for a wait that is not the client's fault. After restart, the client has loginTime again.
func (c *Conn) pauseLoginTimer() (restart func()) {
	timer := c.loginTimer.Load()
	paused := timer != nil && timer.Stop()
	return func() {
		if paused && c.life.Err() == nil {
			timer.Reset(loginTime)
		}
	}
}

func (c *Conn) replaceLoginTimer(timer *time.Timer) {
	if former := c.loginTimer.Swap(timer); former != nil {
		former.Stop()
	}
}
