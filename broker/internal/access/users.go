package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/config"
)

// Users is the users of the running configuration. It is safe for concurrent use.
type Users struct {
	anonymous User          // a client that has not logged in; has every right while there are no users
	salt      string        // of the password digests in memory
	hashing   chan struct{} // allows one bcrypt check at a time, so that logins cannot take every core
	accounts  atomic.Pointer[accounts]
	throttle  throttle
	failures  atomic.Int64

	mu     sync.Mutex // guards byName
	byName map[string]*User
}

// accounts does not change once it is in use.
type accounts struct {
	byName, byCertificate map[string]*account
	decoy                 []byte // a hash that is checked for unknown names, so that timing does not reveal who exists
}

// account is a user's credentials. A reload makes a new account only if they change.
type account struct {
	user                        *User
	password, hash, certificate string
	since                       int64                             // when a reload made it, in Unix nanoseconds; 0 if it was there at the start
	known                       atomic.Pointer[[sha256.Size]byte] // the digest of the right password, or nil until that is known
}

// NewUsers returns the Users of a configuration.
func NewUsers(all []config.User) *Users {
	us := &Users{salt: rand.Text(), byName: map[string]*User{}, hashing: make(chan struct{}, 1)}
	us.accounts.Store(new(accounts))
	us.Set(all)
	return us
}

// NeedsLogin reports whether there are users.
func (us *Users) NeedsLogin() bool { return us.anonymous.rights.Load() == nil }

// FailedLogins counts the logins that have failed.
func (us *Users) FailedLogins() int64 { return us.failures.Load() }

// Named returns the User with a name, or the anonymous User for "". A User has no rights while the
// configuration lacks it.
func (us *Users) Named(name string) *User {
	if name == "" {
		return &us.anonymous
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	if us.byName[name] == nil {
		us.byName[name] = &User{name: name}
	}
	return us.byName[name]
}

// Set replaces the users. Two calls must not overlap.
func (us *Users) Set(all []config.User) {
	former, next := us.accounts.Load(), &accounts{byName: map[string]*account{}, byCertificate: map[string]*account{}}
	if len(all) > 0 {
		us.anonymous.rights.Store(nil)
	}
	for i, u := range all {
		a := former.byName[u.Name]
		if a == nil || a.password != u.Password || a.hash != u.PasswordHash || a.certificate != u.Certificate {
			a = &account{user: us.Named(u.Name), password: u.Password, hash: u.PasswordHash, certificate: u.Certificate}
			if former.byName != nil {
				a.since = time.Now().UnixNano()
			}
			if u.Password != "" {
				a.known.Store(us.digest(u.Password))
			}
		}
		if had := a.user.rights.Load(); had == nil || !reflect.DeepEqual(*had, u) {
			a.user.rights.Store(&all[i])
		}
		next.byName[u.Name] = a
		if u.Certificate != "" {
			next.byCertificate[u.Certificate] = a
		}
		if u.PasswordHash != "" {
			next.decoy = []byte(u.PasswordHash)
		}
	}
	for name, a := range former.byName {
		if next.byName[name] == nil {
			a.user.rights.Store(nil)
		}
	}
	us.accounts.Store(next)
	if len(all) == 0 {
		us.anonymous.rights.Store(everything)
	}
}

func (us *Users) digest(password string) *[sha256.Size]byte {
	return new(sha256.Sum256([]byte(us.salt + password)))
}

// verify returns the account with a name, or nil, and reports whether the password is right. It skips the
// slow bcrypt check, and reports false, if the context ends first or the client is gone.
func (us *Users) verify(ctx context.Context, name, password string, gone func() bool) (_ *account, ok bool) {
	all, digest := us.accounts.Load(), us.digest(password)
	a, hash := all.byName[name], all.decoy
	if a != nil {
		if a.knows(digest) {
			return a, true
		} else if a.hash != "" {
			hash = []byte(a.hash)
		}
	}
	if hash == nil || len(password) > config.MaxPasswordSize {
		return a, false
	}
	select {
	case us.hashing <- struct{}{}:
		defer func() { <-us.hashing }()
	case <-ctx.Done():
		return a, false
	}
	if a != nil && a.knows(digest) { // another client has given it meanwhile
		return a, true
	}
	if ok = !gone() && bcrypt.CompareHashAndPassword(hash, []byte(password)) == nil && a != nil && a.hash != ""; ok {
		a.known.Store(digest)
	}
	return a, ok
}

// knows reports whether a digest is that of a password which has passed before.
func (a *account) knows(digest *[sha256.Size]byte) bool {
	known := a.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], digest[:]) == 1
}

// current reports whether no reload has replaced or removed an account.
func (us *Users) current(a *account) bool { return us.accounts.Load().byName[a.user.name] == a }
