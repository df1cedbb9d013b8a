package placeholder

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/glob"
	"github.com/weirmq/weir/internal/subject"
)

func TestFilling(t *testing.T) {
	for _, c := range []struct{ text, user, id, pattern, filter string }{
		{"d.{user}", "a", "", "d.a", "d.a"},
		{"d.{user}", "a.b *>%", "", `d.a.b \*>%`, "d.a/b%20%2A%3E%25"},
		{"d.{user}", "a/b", "", "d.a/b", ""},
		{"d.{user}", "+", "", "d.+", ""},
		{"d.{user}", "#", "", "d.#", ""},
		{"d.{user}", "{client_id}", "x", "d.{client_id}", "d.{client_id}"},
		{"d.{client_id}", "a", "", "", ""},
		{"{client_id}.x", "a", "$SYS", "$SYS.x", ""},
		{"{user}.x", "_INBOX", "", "_INBOX.x", ""},
		{"{user}.*", "a.b", "", "", "a/b.*"},
		{"*.{user}", "a.b", "", "", "*.a/b"},
		{"d-{user}.*", "a-b", "", "d-a-b.*", "d-a-b.*"},
		{"{user}-{client_id}", "a", "b-c", "a-b-c", "a-b-c"},
		{"{user}-{client_id}", "a-b", "c", "", ""},
	} {
		v := Values{c.user, c.id}
		pattern, _ := v.Pattern(c.text)
		if filter, _ := v.Filter(c.text); pattern != c.pattern || filter != c.filter {
			t.Errorf("%+v: got %q and %q", c, pattern, filter)
		}
	}
}

func TestCheck(t *testing.T) {
	for want, texts := range map[bool]string{
		true:  `{user}:* *.{client_id} {{user}}* {user}.{client_id} {tag}* {user\}* [ab]* a%uz`,
		false: `{user}* ?{client_id} {user}{client_id} [{user}] \{user} {username} a.{clientid} {USER} a.%u.> a/%c`,
	} {
		for text := range strings.FieldsSeq(texts) {
			if err := Check(text); (err == nil) != want {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
}

func TestNoNameReachesAnothers(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune(`a.-*>?[]\/%2A{} `)), 1, 3, -1)
	rapid.Check(t, func(t *rapid.T) {
		mine := Values{User: name.Draw(t, "mine")}
		theirs := Values{User: rapid.SampledFrom([]string{"", mine.User, mine.User + "-", mine.User + "."}).Draw(t, "start") + name.Draw(t, "theirs")}
		for _, pair := range [][2]Values{{mine, theirs}, {theirs, mine}} {
			one, other := pair[0], pair[1]
			pattern, err := one.Pattern("{user}-*")
			if _, unusable := other.Pattern("{user}-*"); err == nil && unusable == nil && glob.Match(pattern, other.User+"-x") != (one == other) {
				t.Errorf("%q and the streams of %q", pattern, other.User)
			}
			filter, err := one.Filter("d.{user}.>")
			if own, _ := other.Filter("d.{user}.x"); err == nil && (subject.CheckFilter(filter) != nil || subject.Match(filter, own) != (one == other)) {
				t.Errorf("%q and the subject %q", filter, own)
			}
		}
	})
}
