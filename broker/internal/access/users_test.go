package access

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/config"
)

// hashOfPW is what `mosquitto_passwd -H sha512` wrote for the password "pw".
const hashOfPW = "$6$gRGRWF/T54amNV5i$Zwvc4thvrDxhdNXmlE7YVS8ToQH2J0PHUxCJaq8gzItEpcOYPMQN1CVG6B0vulSThmgtX5JDrSCBFyPdjTlyQg=="

// fleet returns the users in a password file with those rights, and the admin ops.
func fleet(t *testing.T, rights string, names ...string) []config.User {
	dir, lines := t.TempDir(), ""
	for _, name := range names {
		lines += name + ":" + hashOfPW + "\n"
	}
	if err := os.WriteFile(filepath.Join(dir, "passwd"), []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Parse([]byte("users: [{password_file: passwd, "+rights+"}, {name: ops, admin: true, password_hash: "+hashOfPW+"}]"), filepath.Join(dir, "broker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Users
}

func TestAFleetWaitsLongAndKeepsNobodyElseWaiting(t *testing.T) {
	users := fleet(t, "", "device")
	synctest.Test(t, func(t *testing.T) {
		us := NewUsers(users)
		for range cap(us.fleetHashing) {
			us.fleetHashing <- struct{}{}
		}
		expect := func(name string, want error, after time.Duration) {
			start := time.Now()
			err := us.NewLogin(false).Try(t.Context(), Attempt{
				Name: name, Password: "pw", Gone: func() bool { return false }, Admit: func() error { return nil }, Failed: func(string, int64) {},
			})
			if !errors.Is(err, want) || time.Since(start) != after {
				t.Errorf("%s got %v after %v, want %v after %v", name, err, time.Since(start), want, after)
			}
		}
		expect("ops", nil, 0)
		expect("retired", ErrLoginsBusy, 5*time.Second)
		expect("device", ErrLoginsBusy, time.Minute)
		time.AfterFunc(59*time.Second, func() { <-us.fleetHashing })
		expect("device", nil, 59*time.Second)
		expect("retired", ErrBadLogin, 0)
	})
}

func TestAnEmptyPasswordFileAdmitsNobody(t *testing.T) {
	if us := NewUsers(fleet(t, "admin: true")[:1]); us.NewLogin(false).User().MayEnter() == nil {
		t.Error("a stranger may enter")
	}
}

func TestUserSetFollowsAReload(t *testing.T) {
	const rights = `subjects: {read: [all, "own.{user}", "id.{client_id}"]}`
	us := NewUsers(fleet(t, rights, "a", "b"))
	a, b := us.Named("a").WithClientID("x"), us.Named("b").WithClientID("x")
	var set UserSet
	expect := func(subject string, want bool) {
		t.Helper()
		if set.AllHear(&pubsub.Offer{Message: pubsub.Message{Subject: subject}}) != want {
			t.Errorf("all hear %s: got %v", subject, !want)
		}
	}
	set.Add(a)
	set.Add(b)
	expect("all", true)
	expect("id.x", true)
	expect("own.a", false)
	expect("own.{user}", false)
	us.Set(fleet(t, rights, "a"))
	expect("all", false)
	set.Remove(b)
	expect("own.a", true)
}

func TestTheKeyAloneSignsNoSession(t *testing.T) {
	us := NewUsers([]config.User{{Name: "certified", Certificate: "ops", Admin: true}, {Name: "plain", Password: "pw"}, {Name: "hashed", PasswordHash: hashOfPW}})
	for name := range us.accounts.Load().byName {
		if forged := (&account{user: us.Named(name)}).sign("key", 1); us.NewLogin(false).Resume("key", Session{name, 1, forged}) {
			t.Errorf("%s was logged in", name)
		}
	}
}

func TestALostRightIsExplained(t *testing.T) {
	users := fleet(t, `streams: {write: ["{user}-*", "{user}:*"]}, subjects: {write: ["d.{client_id}"]}`, "plain", "sensor-7", "sensor-8")
	var log strings.Builder
	LogUnfitNames(slog.New(slog.NewTextHandler(&log, nil)), users)
	us := NewUsers(users)
	withID := func(id string) error {
		l := us.NewLogin(false)
		l.become(us.accounts.Load().byName["plain"])
		return l.SetClientID(id)
	}
	for _, c := range []struct {
		got  any
		want string
	}{
		{&log, `users=2 first=sensor-7 reason="\"{user}-*\" does not apply: the name contains the separator '-'"`},
		{us.Named("sensor-7").May(Write, "sensor-7-a"), "the name contains the separator '-'"},
		{us.Named("sensor-7").May(Write, "sensor-7:a"), "<nil>"},
		{us.Named("plain").MayPublish("d.a"), "the client ID is missing"},
		{withID("a/b"), `"d.{client_id}" does not apply: the client ID contains /`},
		{withID("00:1a:2b:3c:4d:5e"), "<nil>"},
	} {
		if !strings.Contains(fmt.Sprint(c.got), c.want) {
			t.Errorf("got %v, want %s", c.got, c.want)
		}
	}
}
