package broker

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"reflect"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/config"
)

// users is who may log in.
type users struct {
	stranger User          // has everything while there are no others
	salt     string        // of the digests in memory
	hashing  chan struct{} // one hash at a time, so that logins cannot take every core
	accounts atomic.Pointer[accounts]

	mu     sync.Mutex // guards byName
	byName map[string]*User
}

// accounts does not change once it is in use.
type accounts struct {
	byName, byCertificate map[string]*account
	decoy                 []byte // a hash to check in vain, so that time does not tell who exists
}

// account is how a user logs in. A reload makes a new one only if that changes.
type account struct {
	user                        *User
	password, hash, certificate string
	known                       atomic.Pointer[[sha256.Size]byte] // the digest of the password, once it is
}

// User returns the user with a name, for work that goes on while they are away. It has no
// rights while the configuration lacks it. For "" it is that of a client that has not logged in.
func (b *Broker) User(name string) *User { return b.users.named(name) }

// NeedsLogin reports whether the configuration has users.
func (b *Broker) NeedsLogin() bool { return b.users.stranger.rights.Load() == nil }

func (us *users) named(name string) *User {
	if name == "" {
		return &us.stranger
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	if us.byName[name] == nil {
		us.byName[name] = &User{name: name}
	}
	return us.byName[name]
}

// set replaces the users. It is not called twice at once.
func (us *users) set(all []config.User) {
	former, next := us.accounts.Load(), &accounts{byName: map[string]*account{}, byCertificate: map[string]*account{}}
	if former == nil {
		former, us.salt, us.byName, us.hashing = next, rand.Text(), map[string]*User{}, make(chan struct{}, 1)
	}
	if len(all) > 0 {
		us.stranger.rights.Store(nil)
	}
	for i, u := range all {
		a := former.byName[u.Name]
		if a == nil || a.password != u.Password || a.hash != u.PasswordHash || a.certificate != u.Certificate {
			if a = (&account{user: us.named(u.Name), password: u.Password, hash: u.PasswordHash, certificate: u.Certificate}); u.Password != "" {
				a.known.Store(us.digest(u.Password))
			}
		}
		if had := a.user.rights.Load(); had == nil || !reflect.DeepEqual(*had, u) {
			a.user.rights.Store(&all[i])
		}
		if next.byName[u.Name] = a; u.Certificate != "" {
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
	if us.accounts.Store(next); len(all) == 0 {
		us.stranger.rights.Store(everything)
	}
}

func (us *users) digest(password string) *[sha256.Size]byte {
	return new(sha256.Sum256([]byte(us.salt + password)))
}

// verify returns the account with a name, or nil, and whether the password is its own. It
// gives up waiting to hash it when the context ends, and does not for a client that is gone.
func (us *users) verify(ctx context.Context, name, password string, gone func() bool) (_ *account, ok bool) {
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

// current reports whether an account still logs in as it did.
func (us *users) current(a *account) bool { return us.accounts.Load().byName[a.user.name] == a }
