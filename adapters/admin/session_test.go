package admin

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
)

const whoami = "GET /api/v1/whoami"

// inSession logs in as the console does, and returns a client that has the cookie.
func (c client) inSession(user string) (client, *http.Cookie) {
	c.t.Helper()
	c = c.with(consoleHeader, "the page's own value")
	response := c.open(`POST /api/v1/session {"user":"` + user + `","password":"pw"}`)
	if response.StatusCode != http.StatusOK || len(response.Cookies()) != 1 {
		c.t.Fatalf("got %s with the headers %v", response.Status, response.Header)
	}
	cookie := response.Cookies()[0]
	return c.with("Cookie", cookie.Name+"="+cookie.Value), cookie
}

func TestOnlyItsOwnPageCanUseASession(t *testing.T) {
	t.Parallel()
	c := start(t, withUsers)
	page, cookie := c.inSession("reader")
	page.expect(whoami, `{"user":"reader"}`)
	page.refused("DELETE "+jobs, http.StatusForbidden, codeNoPerm)
	page.as("admin").expect(whoami, `{"user":"reader"}`) // a browser may still send an earlier Basic login
	page.with("Cookie", cookie.Name+"=planted; "+page.header.Get("Cookie")).expect(whoami, `{"user":"reader"}`)
	equal(t, []any{cookie.HttpOnly, cookie.SameSite, cookie.Secure, cookie.MaxAge}, []any{true, http.SameSiteStrictMode, false, 12 * 3600})

	// A server on another port of the host is sent the cookie, but does not learn the header.
	page.with(consoleHeader, "1").refused(whoami, http.StatusUnauthorized, codeNoAuth)
	page.with(consoleHeader, "").refused(whoami, http.StatusUnauthorized, codeNoAuth)
	page.with("Origin", "http://127.0.0.1:1").refused(whoami, http.StatusForbidden, codeBadOrigin)
	page.with("Sec-Fetch-Site", "same-site").refused(`POST /api/v1/session {"user":"admin","password":"pw"}`, http.StatusForbidden, codeBadOrigin)

	text, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	must(t, err)
	for _, alter := range []func(*broker.Session){
		func(s *broker.Session) { s.User = "admin" }, func(s *broker.Session) { s.Start++ }, func(s *broker.Session) { s.Signature = nil },
	} {
		var s broker.Session
		must(t, json.Unmarshal(text, &s))
		alter(&s)
		altered, err := json.Marshal(s)
		must(t, err)
		page.with("Cookie", cookie.Name+"="+base64.RawURLEncoding.EncodeToString(altered)).refused(whoami, http.StatusUnauthorized, codeNoAuth)
	}

	_, proxied := c.with("Host", "localhost").with("Origin", "https://localhost").inSession("reader")
	equal(t, proxied.Secure, true)
	_, second := start(t, withUsers).inSession("reader")
	equal(t, second.Name == cookie.Name, false)
	page.with("Cookie", cookie.Name+"="+second.Value).refused(whoami, http.StatusUnauthorized, codeNoAuth)
}

func TestLoginPageIsRefusedWithoutADialog(t *testing.T) {
	t.Parallel()
	c := start(t, withUsers).with(consoleHeader, "1")
	const wrong = `POST /api/v1/session {"user":"admin","password":"wrong"}`
	c.refused(wrong, http.StatusUnauthorized, codeBadLogin)
	c.refused(`POST /api/v1/session {"password":"pw"}`, http.StatusBadRequest, codeBadRequest)
	equal(t, c.b.Activity().FailedLogins, int64(1))
	for _, line := range []string{wrong, whoami} {
		h := c.open(line).Header
		equal(t, h.Get("WWW-Authenticate")+h.Get("Set-Cookie"), "")
	}
}

func TestWhatEndsASession(t *testing.T) {
	t.Parallel()
	c := start(t, withUsers).with("Host", "localhost") // the port changes at a restart
	ended, _ := c.inSession("reader")
	kept, _ := c.inSession("reader")
	renewed, _ := c.inSession("writer")
	removed, _ := c.inSession("manager")
	tail := ended.open("GET " + jobs + "/tail")
	equal(t, ended.open("DELETE /api/v1/session").Cookies()[0].MaxAge, -1)
	if _, err := io.ReadAll(tail.Body); err == nil {
		t.Error("a tail outlived its session")
	}
	ended.refused(whoami, http.StatusUnauthorized, codeNoAuth)

	changed := strings.NewReplacer("writer, password: pw", "writer, password: new", "name: manager", "name: successor").Replace(withUsers)
	for _, yaml := range []string{changed, withUsers} {
		must(t, c.b.Reload(t.Context(), parse(t, yaml)))
		c.http.CloseIdleConnections()
		renewed.refused(whoami, http.StatusUnauthorized, codeNoAuth)
		removed.refused(whoami, http.StatusUnauthorized, codeNoAuth)
	}

	c.b.Restart()
	ended.base, kept.base = "http://"+c.b.Addr(), "http://"+c.b.Addr()
	ended.refused(whoami, http.StatusUnauthorized, codeNoAuth)
	kept.expect(whoami, `{"user":"reader"}`)
}

func TestSessionsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now().UnixNano()
		time.Sleep(12 * time.Hour)
		equal(t, timeLeft(start), time.Duration(0))
	})
	var ended logouts
	for start := range int64(3 * mostLogouts) {
		ended = ended.with(2 * start)
		equal(t, []bool{ended.has(0), ended.has(2 * start), ended.has(2*start - 1)}, []bool{true, true, false})
	}
	equal(t, len(ended), mostLogouts)
}
