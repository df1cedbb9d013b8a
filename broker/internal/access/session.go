package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
)

// Session proves that a user has logged in earlier. Any node that has the same key, and the same credentials for
// that user, can check it without having seen the login.
type Session struct {
	User string
	// Start is the time of the login, in Unix nanoseconds.
	Start     int64
	Signature []byte
}

func (a *account) sign(key string, start int64) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "weir session %d %q %q %q", start, a.user.name, a.password, a.hash)
	return mac.Sum(nil)
}

// NewSession returns a Session of the client's user. It reports false if the client has not logged in.
func (l *Login) NewSession(key string, start int64) (Session, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.account == nil {
		return Session{}, false
	}
	return Session{l.account.user.name, start, l.account.sign(key, start)}, true
}

// Resume makes the client the user of a Session. It reports false if the Session was not made with this key, or
// if its user has been removed or given another password since.
func (l *Login) Resume(key string, s Session) bool {
	a := l.users.accounts.Load().byName[s.User]
	// A user with only a certificate has no sessions. The key alone, which is in backups, would be enough to sign one.
	return a != nil && a.password+a.hash != "" && s.Start >= a.since && hmac.Equal(s.Signature, a.sign(key, s.Start)) && l.become(a)
}
