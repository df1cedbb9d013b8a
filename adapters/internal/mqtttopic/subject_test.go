package mqtttopic

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/subject"
)

func TestMapping(t *testing.T) {
	for topic, name := range map[string]string{
		"sensors/7/temp": "sensors.7.temp",
		"fw/v1.2":        "fw.v1/2",
		"/a//b/":         "%.a.%.b.%",
		"living room":    "living%20room",
		"*/>/100%":       "%2A.%3E.100%25",
		"%":              "%25",
		"%20":            "%2520",
		"$SYS/größe":     "$SYS.größe",
	} {
		if got := ToSubject(topic); got != name {
			t.Errorf("ToSubject(%q) = %q, want %q", topic, got, name)
		}
		if got, err := FromSubject(name); got != topic || err != nil {
			t.Errorf("FromSubject(%q) = %q, %v, want %q", name, got, err, topic)
		}
	}
}

func TestSubjectsFromOtherProtocols(t *testing.T) {
	for name, want := range map[string]string{
		"my stream": "my stream", "100%": "100%", "%41": "%41", "%2a": "%2a", "%2F": "%2F", "%2": "%2", "a..b": "a//b", "a.*": "a/*",
	} {
		if got, err := FromSubject(name); got != want || err != nil {
			t.Errorf("FromSubject(%q) = %q, %v, want %q", name, got, err, want)
		}
	}
	for _, name := range []string{"", "%", "a.+", "a#", "a%00", "a\nb", "\xff", "\u0085", "\uffff", strings.Repeat("a", maxBytes+1)} {
		if got, err := FromSubject(name); err == nil {
			t.Errorf("FromSubject(%.20q) = %.20q, want an error", name, got)
		}
	}
}

func checkRoundTrip(t interface{ Fatalf(string, ...any) }, topic string) {
	name := ToSubject(topic)
	if len(topic) < 128 && (subject.CheckFilter(name) != nil || strings.ContainsAny(name, "*>")) {
		t.Fatalf("%q became %q, which is not a plain subject", topic, name)
	}
	back, err := FromSubject(name)
	if (err == nil) != (Check(topic) == nil) || err == nil && back != topic {
		t.Fatalf("%q became %q and then %q, %v", topic, name, back, err)
	}
}

func TestRoundTrip(t *testing.T) {
	awkward := rapid.StringOf(rapid.RuneFrom([]rune("//..%%*> 025AEé$")))
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, rapid.OneOf(awkward, rapid.String()).Draw(t, "topic")) })
}

func FuzzMapping(f *testing.F) {
	f.Add("a/b.c//%20 *", "a/+/#")
	f.Add("$SYS/\x00", "#")
	f.Fuzz(func(t *testing.T, text, filter string) {
		checkRoundTrip(t, text)
		topic, err := FromSubject(text)
		if err != nil {
			return
		}
		checkRoundTrip(t, topic)
		if CheckFilter(filter) == nil && Match(filter, topic) != Overlap(filter, topic) {
			t.Fatalf("Match and Overlap disagree on %q and %q", filter, topic)
		}
	})
}
