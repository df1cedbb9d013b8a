package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"github.com/weirmq/weir/internal/passhash"
)

const (
	// loginWait is how long a login may wait for the throttle and for its turn at hashing. fleetLoginWait is that for
	// the users of a password file, who may all arrive at once.
	loginWait      = 5 * time.Second
	fleetLoginWait = time.Minute
	// mostFleetHashes is the most checks of a fleet's passwords at once. One with Argon2id takes 46 MiB.
	mostFleetHashes = 8
)

// guess is a password, and the account that it was given for. That is nil for an unknown name.
type guess struct {
	account *account
	digest  [sha256.Size]byte
}

func (us *Users) digest(name, password string) *[sha256.Size]byte {
	return new(sha256.Sum256([]byte(us.salt + name + ":" + password)))
}

// inFleet reports whether an account, which may be nil, is from a password file and is no admin's or monitor's.
func (a *account) inFleet() bool {
	if a == nil {
		return false
	}
	r := a.user.role()
	return r != nil && r.PasswordFile != "" && !r.Admin && !r.Monitor
}

// verify returns ErrBadLogin for a wrong password. It returns ErrLoginsBusy without hashing the password if the
// context ends first, or the client is gone.
func (us *Users) verify(ctx context.Context, g guess, password string, gone func() bool) error {
	if g.isKnown() {
		return nil
	}
	a, hashed := g.account, us.accounts.Load().decoy
	if a != nil && a.hash != "" {
		hashed = a
	} else if hashed == nil {
		return ErrBadLogin
	}
	slots := us.hashing
	if cmp.Or(a, hashed).inFleet() {
		slots = us.fleetHashing
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return ErrLoginsBusy
	}
	if g.isKnown() { // another client has given it meanwhile
		return nil
	} else if gone() {
		return ErrLoginsBusy
	} else if matches, err := passhash.Parse(hashed.hash); err != nil || !matches(password) || hashed != a {
		return ErrBadLogin
	}
	a.known.Store(&g.digest)
	return nil
}

// isKnown reports whether the password has passed before.
func (g *guess) isKnown() bool {
	if g.account == nil {
		return false
	}
	known := g.account.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], g.digest[:]) == 1
}
