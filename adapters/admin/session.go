package admin

// A session is a signed cookie, so every node of a cluster can issue and check one, even without a leader. The
// shard stores only which sessions have been ended early.
//
// A browser sends a cookie to every port of a host, and accepts one from a sibling subdomain. So the signature also
// covers the header X-Weir-Console. The console fills that with a random value that only its own origin can read.

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/passhash"
)

const (
	consoleHeader = "X-Weir-Console"
	sessionTime   = 12 * time.Hour
	// mostLogouts is how many ended sessions are remembered for a user. At that many, all older ones are ended too.
	mostLogouts = 64

	// The keys in the shard's state. logoutsState is followed by a user's name.
	secretState  = "admin/session-secret"
	logoutsState = "admin/logouts/"
)

// startSession takes the login from the body, so its route has no needs.
func (r *request) startSession() (any, error) {
	if err := r.guard.checkSite(r.http); err != nil {
		return nil, err
	}
	svc := r.current.Load()
	if p := svc.phase(); r.cluster == nil && p != ready {
		return nil, unavailable(p)
	}
	if err := r.readArguments(r.matched, &broker.RequestReader{Account: r.conn.Account()}); err != nil {
		return nil, err
	}
	user, password := r.required("user"), r.text("password")
	if r.invalid != nil {
		return nil, r.invalid
	} else if err := r.admit(r.conn.Login(r.ctx, user, password)); err != nil {
		return nil, err
	}
	if r.b.NeedsLogin() && r.secret() == "" {
		if err := svc.b.Do(context.Background(), createSecret); err != nil {
			return nil, err
		}
	}
	if s, ok := r.conn.NewSession(r.signingKey(r.secret())); ok {
		text, _ := json.Marshal(s) // it has only strings and numbers
		r.setCookie(base64.RawURLEncoding.EncodeToString(text), int(sessionTime.Seconds()))
	}
	return object{"user": name(r.user.Name())}, nil
}

func createSecret(tx *broker.Tx) error {
	secret, _ := tx.State(secretState)
	return tx.SetState(secretState, cmp.Or(secret, rand.Text()))
}

// secret returns "" on a single node that has never had a session.
func (r *request) secret() string {
	if cluster := r.node.Config().Cluster; cluster != nil {
		// Any user can get a cookie, and then guess at the secret offline.
		return string(passhash.Key(cluster.Secret, "weir session 1"))
	}
	return r.node.LocalState(secretState)
}

func (r *request) signingKey(secret string) string {
	return secret + "\n" + cmp.Or(r.http.Header.Get(consoleHeader), "1")
}

// cookieName has the port that the browser called, because two brokers on one host share their cookies.
func (r *request) cookieName() string { return "weir_session_" + (&url.URL{Host: r.http.Host}).Port() }

// setCookie gives no Path, so that the cookie applies to the API wherever a proxy has put it.
func (r *request) setCookie(value string, maxAge int) {
	secure, _ := r.conn.Secure()
	http.SetCookie(r.w, &http.Cookie{
		Name: r.cookieName(), Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: secure || strings.HasPrefix(r.http.Header.Get("Origin"), "https://"), // a proxy may have ended the TLS
	})
}

// resumeSession logs the client in by its cookie, if it has a valid one. The caller must call leaveSession.
func (r *request) resumeSession() bool {
	r.leaveSession()
	cookies := r.http.CookiesNamed(r.cookieName())
	if len(cookies) == 0 || r.http.Header.Get(consoleHeader) == "" {
		return false
	}
	secret := r.secret()
	for _, cookie := range cookies { // another site may have added one with the same name
		var s broker.Session
		text, err := base64.RawURLEncoding.DecodeString(cookie.Value)
		if err != nil || json.Unmarshal(text, &s) != nil || secret == "" || timeLeft(s.Start) <= 0 || !r.conn.Resume(r.signingKey(secret), s) {
			continue
		}
		// The request is listed before the check, so that a logout cannot pass between the two.
		r.session, r.expiry = &s, time.AfterFunc(timeLeft(s.Start), func() { _ = r.conn.Close() })
		r.inSession.Store(r, s)
		if !parseLogouts(r.node.LocalState(logoutsState + s.User)).has(s.Start) {
			return true
		}
		r.leaveSession()
	}
	r.conn.Logout()
	return false
}

func (r *request) leaveSession() {
	if r.session != nil {
		r.inSession.Delete(r)
		r.expiry.Stop()
		r.session = nil
	}
}

func timeLeft(start int64) time.Duration { return time.Until(time.Unix(0, start).Add(sessionTime)) }

// endSession also ends the session's other requests, such as a tail in another tab.
func (r *request) endSession() (any, error) {
	r.setCookie("", -1)
	s := r.session
	if s == nil {
		return object{}, nil
	} else if r.service == nil {
		return nil, refuse(http.StatusServiceUnavailable, codeUnavailable, "the cookie is removed, but there is no leader to record the end of its session")
	}
	err := r.do(func(tx *broker.Tx) error {
		stored, _ := tx.State(logoutsState + s.User)
		text, _ := json.Marshal(parseLogouts(stored).with(s.Start)) // it is a list of numbers
		return tx.SetState(logoutsState+s.User, string(text))
	})
	for key, value := range r.inSession.Range {
		if other, its := key.(*request), value.(broker.Session); other != r && its.User == s.User && its.Start == s.Start {
			_ = other.conn.Close() // it may be closed already
		}
	}
	return object{}, err
}

// logouts has the starts of one user's ended sessions, in order.
type logouts []int64

func parseLogouts(stored string) (l logouts) {
	_ = json.Unmarshal([]byte(stored), &l) // "" is none
	return l
}

func (l logouts) has(start int64) bool {
	return slices.Contains(l, start) || len(l) == mostLogouts && start < l[0]
}

func (l logouts) with(start int64) logouts {
	l = append(l, start)
	slices.Sort(l)
	return l[max(len(l)-mostLogouts, 0):]
}
