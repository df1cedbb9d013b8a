package websocket

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirmq/weir/core"
)

var badRequests = []struct{ text, ref, code, message string }{
	{``, "null", "bad_json", "not JSON"},
	{`{"op":"range","ref":1`, "null", "bad_json", "unexpected end"},
	{`{"op":"range","ref":1,"stream":"s"} {}`, "null", "bad_json", "after top-level value"},
	{strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001), "null", "bad_json", "depth"},
	{`[]`, "null", "bad_request", "a JSON object"},
	{`{"op":"range","stream":"s"}`, "null", "bad_request", `needs one "ref"`},
	{`{"op":"range","ref":1,"ref":2}`, "null", "bad_request", `needs one "ref"`},
	{`{"op":"range","ref":{}}`, "null", "bad_request", "number or string"},
	{`{"op":"range","ref":"` + strings.Repeat("r", maxRefBytes) + `"}`, "null", "bad_request", "256 bytes"},
	{`{"ref":1}`, "1", "bad_request", `needs one "op"`},
	{`{"ref":1,"op":7}`, "1", "bad_request", `needs one "op"`},
	{`{"ref":1,"op":""}`, "1", "unknown_op", `unknown op ""`},
	{`{"ref":1,"op":"pub\u0007"}`, "1", "unknown_op", `unknown op "pub\a": expected one of publish, subscribe`},
	{`{"ref":1,"op":"` + strings.Repeat("€", 99) + `"}`, "1", "unknown_op", `€"...`},
	{`{"op":"range","Stream":"s","ref":1}`, "1", "bad_request", `unknown key "Stream": range takes stream, start`},
	{`{"op":"range","ref":1,"stream":"s","group":"g"}`, "1", "bad_request", `unknown key "group"`},
	{`{"op":"range","ref":1,"stream":"s","stream":"t"}`, "1", "bad_request", "given twice"},
	{`{"op":"range","ref":1,"stream":null}`, "1", "bad_request", `range needs "stream"`},
	{`{"op":"range","ref":1,"stream":5}`, "1", "bad_request", `"stream" must be a string`},
	{`{"op":"range","ref":1,"stream":"\ud800"}`, "1", "bad_request", "lone surrogate"},
	{`{"op":"range","ref":1,"stream":"` + strings.Repeat("s", core.MaxNameSize+1) + `"}`, "1", "too_large", "65536 bytes"},
	{`{"op":"range","ref":1,"stream":"s","start":"x"}`, "1", "bad_request", `"start": expected an ID`},
	{`{"op":"range","ref":1,"stream":"s","end":5}`, "1", "bad_request", `"end": an ID is a string`},
	{`{"op":"range","ref":1,"stream":"s","count":10001}`, "1", "bad_request", "from 1 to 10000"},
	{`{"op":"range","ref":1,"stream":"s","count":1.5}`, "1", "bad_request", "whole number"},
	{`{"op":"range","ref":1,"stream":"s","reverse":1}`, "1", "bad_request", "true or false"},
	{`{"op":"publish","ref":1,"stream":"s"}`, "1", "bad_request", "either"},
	{`{"op":"publish","ref":1,"stream":"s","fields":{"a":"b"},"entries":[]}`, "1", "bad_request", "either"},
	{`{"op":"publish","ref":1,"stream":"s","fields":{}}`, "1", "bad_request", "at least one field"},
	{`{"op":"publish","ref":1,"stream":"s","fields":"a"}`, "1", "bad_request", "expected an object"},
	{`{"op":"publish","ref":1,"stream":"s","fields":[{"b":"c"},1]}`, "1", "bad_request", "name of field 1"},
	{`{"op":"publish","ref":1,"stream":"s","fields":{"a":"b"},"id":"1-"}`, "1", "bad_request", `"id": expected an ID`},
	{`{"op":"publish","ref":1,"stream":"s","fields":{"a":"b"},"id":"0-0"}`, "1", "id_too_small", "0-0"},
	{`{"op":"publish","ref":1,"stream":"s","entries":[],"id":"1"}`, "1", "bad_request", `"id" goes with`},
	{`{"op":"publish","ref":1,"stream":"s","entries":{}}`, "1", "bad_request", "must be an array"},
	{`{"op":"publish","ref":1,"stream":"s","entries":[{"fields":{"a":"b"}},7]}`, "1", "bad_request", "entries[1]: expected an object"},
	{`{"op":"publish","ref":1,"stream":"s","entries":[{"sku":"a"}]}`, "1", "bad_request", `entries[0]: unknown key "sku"`},
	{`{"op":"publish","ref":1,"stream":"s","entries":[{"fields":1,"fields":2}]}`, "1", "bad_request", "given twice"},
	{`{"op":"subscribe","ref":1,"stream":"s","window":1}`, "1", "bad_request", `with "group"`},
	{`{"op":"subscribe","ref":1,"stream":"s","after":"now"}`, "1", "bad_request", `"after": expected an ID`},
	{`{"op":"subscribe","ref":1,"stream":"s","subject":"a.>.b"}`, "1", "bad_request", "last token"},
	{`{"op":"subscribe","ref":1,"stream":"s","subject":1}`, "1", "bad_request", "must be a string"},
	{`{"op":"subscribe","ref":1,"stream":"s","group":"g","after":"0"}`, "1", "bad_request", `without "group"`},
	{`{"op":"subscribe","ref":1,"stream":"s","group":"g","window":0}`, "1", "bad_request", "from 1 to 100000"},
	{`{"op":"subscribe","ref":1,"stream":"s","group":"g","create":true}`, "1", "bad_request", `"beginning" or "end"`},
	{`{"op":"unsubscribe","ref":1}`, "1", "bad_request", `needs "sub"`},
	{`{"op":"unsubscribe","ref":1,"sub":[]}`, "1", "bad_request", "number or string"},
	{`{"op":"ack","ref":1,"stream":"s","ids":[]}`, "1", "bad_request", `needs "group"`},
	{`{"op":"ack","ref":1,"stream":"s","group":"g","ids":"1-0"}`, "1", "bad_request", "must be an array"},
	{`{"op":"ack","ref":1,"stream":"s","group":"g","ids":["1-0",null]}`, "1", "bad_request", "an ID is a string"},
}

func TestBadRequestsLeaveTheConnectionOpen(t *testing.T) {
	c := start(t).dial()
	for _, test := range badRequests {
		r := c.ask(test.text)
		if r.Op != "error" || string(r.Ref) != test.ref || r.Code != test.code || !strings.Contains(r.Message, test.message) {
			t.Errorf("%.100s: got %s %s %s %q, want %s with %q", test.text, r.Op, r.Ref, r.Code, r.Message, test.code, test.message)
		}
	}
}

func TestRequestLimits(t *testing.T) {
	for _, test := range []struct{ keys, message string }{
		{`"op":"ack","group":"g","ids":[` + repeated(`"1"`, maxAckIDs+1) + `]`, "100000 IDs"},
		{`"op":"publish","entries":[` + repeated(`{"fields":[1,2]}`, maxPublishEntries+1) + `]`, "10000 entries"},
		{`"op":"publish","fields":[` + repeated(`1,2`, maxPublishFields+1) + `]`, "500000 fields"},
	} {
		r := parseRequest([]byte(`{"ref":1,"stream":"s",`+test.keys+`}`), 8<<20)
		if r.err == nil || r.err.code != "too_large" || !strings.Contains(r.err.message, test.message) {
			t.Errorf("%.40s: got %v, want too_large with %q", test.keys, r.err, test.message)
		}
	}
}

func TestRefIsEchoedAsWritten(t *testing.T) {
	c := start(t).dial()
	for _, ref := range []string{`0`, `-1.50e3`, `123456789012345678901234567890`, `""`, `"a\"\\\u00e9,}"`} {
		c.call(" {\n\"ref\" : "+ref+" ,\t\"\\u006fp\":\"range\",\"stream\":\"\ufffd\" } ", `{"op":"ok","ref":`+ref+`,"entries":[]}`)
	}
}

// FuzzParseRequest checks that every refusal is a well-formed frame, and that
// what is accepted means what encoding/json takes it to mean.
func FuzzParseRequest(f *testing.F) {
	for _, test := range badRequests {
		if len(test.text) < 200 {
			f.Add([]byte(test.text))
		}
	}
	f.Add([]byte(publishOne))
	f.Add([]byte(`{"op":"publish","ref":1,"stream":"s","fields":{"a":"b"},"producer":"p","key":"k","delay":"1s"}`))
	f.Add([]byte(`{"op":"term","ref":1,"stream":"s","group":"g","ids":["1-0"],"consumer":"c","reason":"r"}`))
	f.Add([]byte(`{"op":"policy","ref":1,"stream":"s","group":"g","set":{"backoff":[1,"2s"],"order_by":null}}`))
	f.Add([]byte(`{"op":"publish","ref":"é","stream":"s\n","entries":[{"fields":["a",{"b64":"/w=="}]} , {"fields":{"]":"\\"}}]}`))
	f.Add([]byte(`{"op":"subscribe","ref":1,"stream":"s","group":"g","consumer":"c","window":5,"create":"end"}`))
	f.Add([]byte(`{"op":"subscribe","ref":1,"stream":"s","after":"1-2","subject":"a.*"}`))
	f.Add([]byte(`{"op":"unsubscribe","ref":1,"sub":"a"}`))
	f.Add([]byte(`{"op":"ack","ref":1,"stream":"s","group":"g","ids":["1-0", "2"]}`))
	f.Add([]byte(`{"op":"range","ref":1,"stream":"s","start":"-","end":"5","count":3,"reverse":true}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if !utf8.Valid(text) {
			return
		}
		scratch := bytes.Clone(text)
		r := parseRequest(scratch, 64)
		clear(scratch) // the connection reuses it
		if r.err != nil {
			if out := (errorFrame{ref: r.ref, problem: r.err}).appendTo(nil, nil); !json.Valid(out) || !utf8.Valid(out) || len(out) > 4096 {
				t.Fatalf("the refusal is %q", out)
			}
			return
		}
		var want struct {
			Op, Stream, Group, Consumer string
			Ref, Sub                    json.RawMessage
			IDs                         []string
			Entries                     []json.RawMessage
		}
		must(t, json.Unmarshal(text, &want))
		if r.op.name != want.Op || string(r.ref) != string(want.Ref) || string(r.sub) != string(want.Sub) ||
			r.stream != want.Stream || r.group != want.Group || r.consumer != want.Consumer ||
			len(r.ids) != len(want.IDs) || r.many && len(r.entries) != len(want.Entries) {
			t.Fatalf("parsed %+v, want %+v", r, want)
		}
	})
}
