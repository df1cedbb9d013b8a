package access

import (
	"crypto/rand"
	"crypto/sha256"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/config"
)

// Users is the users of the running configuration. It is safe for concurrent use.
type Users struct {
	anonymous User   // a client that has not logged in; has every right while there are no users
	salt      string // of the password digests in memory
	// These semaphores keep hashing from taking every core. A fleet has its own, so that other users do not wait for it.
	hashing, fleetHashing chan struct{}
	accounts              atomic.Pointer[accounts]
	throttle              throttle
	failures              atomic.Int64

	mu     sync.Mutex // guards byName
	byName map[string]*User
}

// accounts does not change once it is in use.
type accounts struct {
	byName, byCertificate map[string]*account
	roles                 map[item]*role
	// decoy has a hash that is checked for unknown names, so that timing does not reveal who exists. It may be nil.
	decoy *account
}

// item identifies an item of `users` across reloads. One of its fields is set.
type item struct {
	name string
	file config.Path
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
	us := &Users{
		salt: rand.Text(), byName: map[string]*User{},
		hashing: make(chan struct{}, 1), fleetHashing: make(chan struct{}, min(max(runtime.GOMAXPROCS(0)/2, 1), mostFleetHashes)),
	}
	us.anonymous.users = us
	us.accounts.Store(new(accounts))
	us.Set(all)
	return us
}

// NeedsLogin reports whether there are users. An empty password file counts as that too.
func (us *Users) NeedsLogin() bool { return us.anonymous.role() == nil }

// FailedLogins counts the logins that have failed.
func (us *Users) FailedLogins() int64 { return us.failures.Load() }

// Has reports whether the configuration has a user with that name.
func (us *Users) Has(name string) bool { return us.accounts.Load().byName[name] != nil }

// Named returns the User with a name, or the anonymous User for "". A User has no rights while the
// configuration lacks it.
func (us *Users) Named(name string) *User {
	if name == "" {
		return &us.anonymous
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	if us.byName[name] == nil {
		name = strings.Clone(name) // it may be part of a whole file's text
		us.byName[name] = &User{name: name, users: us}
	}
	return us.byName[name]
}

// Set replaces the users. Two calls must not overlap.
func (us *Users) Set(all []config.User) {
	former, next := us.accounts.Load(), &accounts{byName: map[string]*account{}, byCertificate: map[string]*account{}, roles: map[item]*role{}}
	if len(all) > 0 {
		us.anonymous.granted.Store(nil)
	}
	for _, u := range all {
		key := item{u.Name, u.PasswordFile}
		if next.roles[key] = newRole(u); reflect.DeepEqual(next.roles[key], former.roles[key]) {
			next.roles[key] = former.roles[key]
		}
		for u := range config.Accounts([]config.User{u}) {
			a := former.byName[u.Name]
			if a == nil || a.password != u.Password || a.hash != u.PasswordHash || a.certificate != u.Certificate {
				if a = us.newAccount(&u); former.byName != nil {
					a.since = time.Now().UnixNano()
				}
			}
			a.user.granted.Store(next.roles[key])
			next.add(a)
		}
	}
	for name, a := range former.byName {
		if next.byName[name] == nil {
			a.user.granted.Store(nil)
		}
	}
	us.accounts.Store(next)
	if len(all) == 0 {
		us.anonymous.granted.Store(everything)
	}
}

func (us *Users) newAccount(u *config.User) *account {
	a := &account{user: us.Named(u.Name), password: u.Password, hash: strings.Clone(u.PasswordHash), certificate: u.Certificate}
	if u.Password != "" {
		a.known.Store(us.digest(u.Name, u.Password))
	}
	return a
}

func (all *accounts) add(a *account) {
	all.byName[a.user.name] = a
	if a.certificate != "" {
		all.byCertificate[a.certificate] = a
	}
	if a.hash != "" && !all.decoy.inFleet() {
		all.decoy = a
	}
}

// current reports whether no reload has replaced or removed an account.
func (us *Users) current(a *account) bool { return us.accounts.Load().byName[a.user.name] == a }
