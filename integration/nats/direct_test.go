package nats

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// direct sends a direct get, in which "@" stands for the scene's name. It checks the answers: each is a message's
// payload or a status, followed by the numbers that a batch adds.
func (s *scene) direct(suffix, request string, want ...string) {
	s.Helper()
	inbox := s.subscribe(s.conn(), nats.NewInbox(), "")
	named := strings.NewReplacer("@", s.name).Replace
	s.ok(s.conn().PublishRequest(named("$JS.API.DIRECT.GET.@"+suffix), inbox.Subject, []byte(named(request))))
	var got []string
	for range want {
		m := s.next(inbox)
		words := []string{string(m.Data)}
		for _, name := range []string{"Status", "Description", "Nats-Num-Pending", "Nats-Last-Sequence", "Nats-UpTo-Sequence"} {
			words = append(words, m.Header.Get(name))
		}
		if got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " ")); m.Header.Get("Status") != "" {
			break
		}
	}
	equal(s, "the answers to "+suffix+request, got, want)
}

func (s *scene) stamp(sequence uint64) string {
	return must(s.stream.GetMsg(s.ctx, sequence))(s).Time.Format(time.RFC3339Nano)
}

var directGets = []scenario{
	{"a direct get of one message", func(s *scene) {
		s.create(streamConfig{AllowDirect: true})
		s.fill("a", "b", "a", "b")
		s.ok(s.stream.DeleteMsg(s.ctx, 2))
		s.direct("", `{"seq":3}`, "m3")
		s.direct("", `{"seq":2}`, "404 Message Not Found")
		s.direct(".@.a", "", "m3")
		s.direct(".@.*", "", "m4")
		s.direct(".@.c", "", "404 Message Not Found")
		s.direct("", `{"last_by_subj":"@.a"}`, "m3")
		s.direct("", `{"next_by_subj":"@.b"}`, "m4")
		s.direct("", `{"seq":4,"next_by_subj":"@.a"}`, "404 Message Not Found")
		s.direct("", `{"start_time":"`+s.stamp(3)+`"}`, "m3")
		s.direct("", `{"start_time":"`+s.stamp(3)+`","next_by_subj":"@.b"}`, "m4")
		s.direct("", `{"start_time":"2200-01-01T00:00:00Z"}`, "404 Message Not Found")
	}},
	{"a direct get's headers", func(s *scene) {
		s.create(streamConfig{AllowDirect: true})
		s.ok(s.publishWith("a", "k", "v"))
		m := must(s.conn().Request("$JS.API.DIRECT.GET."+s.name, []byte(`{"seq":1}`), patience))(s)
		equal(s, "the headers", m.Header, nats.Header{
			"k": {"v"}, "Nats-Stream": {s.name}, "Nats-Subject": {s.subject("a")}, "Nats-Sequence": {"1"}, "Nats-Time-Stamp": {s.stamp(1)},
		})
		m = must(s.conn().Request("$JS.API.DIRECT.GET."+s.name, []byte(`{"seq":1,"no_hdr":true}`), patience))(s)
		equal(s, "the message without headers", []any{len(m.Header), string(m.Data)}, []any{0, "m1"})
	}},
	{"a bad direct get", func(s *scene) {
		s.create(streamConfig{AllowDirect: true})
		s.direct("", "", "408 Empty Request")
		s.direct("", "{}", "408 Empty Request")
		s.direct("", "[", "408 Malformed Request")
		s.direct(".@.a", `{"seq":1}`, "408 Bad Request")
		s.direct("", `{"last_by_subj":"@.a","batch":2}`, "408 Bad Request")
		s.direct("", `{"seq":1,"start_time":"2020-01-01T00:00:00Z"}`, "408 Bad Request")
	}},
	{"nobody answers a direct get unless the stream allows it", func(s *scene) {
		s.fill("a")
		for _, stream := range []string{s.name, unique("missing")} {
			s.is(errorOf(s.conn().Request("$JS.API.DIRECT.GET."+stream, []byte(`{"seq":1}`), patience)), nats.ErrNoResponders)
		}
	}},
	{"a direct get of a batch", func(s *scene) {
		s.create(streamConfig{AllowDirect: true})
		s.fill("a", "b", "a", "b", "a")
		s.ok(s.stream.DeleteMsg(s.ctx, 2))
		s.direct("", `{"seq":1,"batch":3}`, "m1 3 0", "m3 2 1", "m4 1 3", "204 EOB 1 4")
		s.direct("", `{"seq":2,"batch":9,"next_by_subj":"@.a"}`, "m3 1 0", "m5 0 3", "204 EOB 0 5")
		s.direct("", `{"batch":9,"start_time":"`+s.stamp(4)+`"}`, "m4 1 0", "m5 0 4", "204 EOB 0 5")
		s.direct("", fmt.Sprintf(`{"seq":1,"batch":9,"max_bytes":%d}`, len(s.subject("a"))+3), "m1 3 0", "m3 2 1", "204 EOB 2 3")
		s.direct("", `{"seq":6,"batch":9}`, "404 Message Not Found")
	}},
	{"a direct get of the last on each subject", func(s *scene) {
		s.create(streamConfig{AllowDirect: true})
		s.fill("k.a", "k.b", "k.a", "c", "k.b", "d")
		s.direct("", `{"multi_last":["@.k.*","@.c"]}`, "m3 2 0", "m4 1 3", "m5 0 4", "204 EOB 0 5 6")
		s.direct("", `{"multi_last":["@.k.*"],"up_to_seq":4}`, "m2 1 0", "m3 0 2", "204 EOB 0 3 4")
		s.direct("", `{"multi_last":["@.k.*"],"up_to_time":"`+s.stamp(3)+`"}`, "m1 1 0", "m2 0 1", "204 EOB 0 2 2")
		s.direct("", `{"multi_last":["@.>"],"batch":1}`, "m3 3 0", "204 EOB 3 3 6")
		s.direct("", `{"multi_last":["@.>"],"seq":5}`, "m5 1 0", "m6 0 5", "204 EOB 0 6 6")
		s.direct("", `{"multi_last":["@.none"]}`, "404 No Results")
		for i := range 1024 {
			s.send(fmt.Sprint("many.", i), "")
		}
		s.holds(1030, 1, 1030)
		s.direct("", `{"multi_last":["@.>"]}`, "413 Too Many Results")
	}},
}
