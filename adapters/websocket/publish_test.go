package websocket

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/fieldjson"
)

func TestPublishKeepsFieldsAsSent(t *testing.T) {
	c := start(t).dial()
	c.call(`{"op":"publish","ref":1,"stream":"s","id":"1-1","fields":{"z":"é\n","a":1.50,"ok":true}}`, `{"op":"ok","ref":1,"id":"1-1"}`)
	c.call(`{"op":"publish","ref":2,"stream":"s","id":"2","fields":["k","a","k",{"b64":"/w=="}]}`, `{"op":"ok","ref":2,"id":"2-0"}`)
	c.call(`{"op":"range","ref":3,"stream":"s"}`, `{"op":"ok","ref":3,"entries":[`+
		`{"id":"1-1","fields":{"z":"é\n","a":"1.50","ok":"true"}},{"id":"2-0","fields":["k","a","k",{"b64":"/w=="}]}]}`)
	c.call(`{"op":"publish","ref":4,"stream":"s","id":"2-0","fields":{"a":"b"}}`,
		`{"op":"error","ref":4,"code":"id_too_small","message":"ID 2-0 is not above the last ID of stream \"s\""}`)
}

func TestPublishMany(t *testing.T) {
	c := start(t).dial()
	ids := c.ask(`{"op":"publish","ref":1,"stream":"s","entries":[{"fields":{"n":"1"}},{"fields":["n","2"]}]}`).IDs
	if stored := c.ask(`{"op":"range","ref":2,"stream":"s"}`).entryIDs(); len(ids) != 2 || !slices.Equal(ids, stored) {
		t.Fatalf("told %v, stored %v", ids, stored)
	}
	c.call(`{"op":"publish","ref":3,"stream":"s","entries":[]}`, `{"op":"ok","ref":3,"ids":[]}`)
}

func TestPublishManyIsAllOrNothing(t *testing.T) {
	c := start(t).dial()
	const nearlyLast = "18446744073709551615-18446744073709551613"
	c.call(`{"op":"publish","ref":1,"stream":"s","id":"`+nearlyLast+`","fields":{"a":"b"}}`, `{"op":"ok","ref":1,"id":"`+nearlyLast+`"}`)
	const good = `{"fields":{"a":"b"}}`
	for code, rest := range map[string]string{
		"bad_request":   `{"fields":{"a":{"b64":"!"}}}`,
		"too_large":     `{"fields":{"a":"` + strings.Repeat("x", testEntrySize) + `"}}`,
		"ids_exhausted": repeated(good, 2),
	} {
		if r := c.ask(`{"op":"publish","ref":2,"stream":"s","entries":[` + good + "," + rest + `]}`); r.Code != code {
			t.Errorf("got %+v, want %s", r, code)
		}
	}
	if stored := c.ask(`{"op":"range","ref":3,"stream":"s"}`).entryIDs(); len(stored) != 1 {
		t.Fatalf("refused publishes left %v", stored)
	}
	if r := c.ask(`{"op":"publish","ref":4,"stream":"s","entries":[` + repeated(good, 2) + `]}`); len(r.IDs) != 2 {
		t.Fatalf("the last two IDs were not used: %+v", r)
	}
}

func TestLargestEntryFitsAFrame(t *testing.T) {
	for _, size := range []int{1 << 10, 8 << 20, 256 << 20} {
		if need := base64.StdEncoding.EncodedLen(size) + 512<<10; maxFrameBytes(size) < need {
			t.Errorf("max_entry_size %d needs frames of %d bytes, and gets %d", size, need, maxFrameBytes(size))
		}
	}
	c := start(t).dial()
	publish := func(size int) string {
		return fmt.Sprintf(`{"op":"publish","ref":1,"stream":"s","id":"1","fields":{"a":{"b64":%q}}}`,
			base64.StdEncoding.EncodeToString(make([]byte, size-len("a"))))
	}
	c.call(publish(testEntrySize+1), `{"op":"error","ref":1,"code":"too_large","message":"the entry has 65537 bytes, and max_entry_size is 65536"}`)
	c.call(publish(testEntrySize), `{"op":"ok","ref":1,"id":"1-0"}`)
}

func TestPipelineSharesSyncsAndKeepsOrder(t *testing.T) {
	s := start(t)
	c := s.dial()
	hold := s.HoldSync()
	const count = 500
	for n := 1; n <= count; n++ {
		c.send(fmt.Sprintf(`{"op":"publish","ref":%d,"stream":"orders","id":"%[1]d","fields":{"a":"b"}}`, n))
		c.send(fmt.Sprintf(`{"op":"nope","ref":-%d}`, n))
	}
	s.untilLen(count) // while not one sync has finished
	hold.Release()
	for n := 1; n <= count; n++ {
		c.expect(fmt.Sprintf(`{"op":"ok","ref":%d,"id":"%[1]d-0"}`, n))
		if r := c.reply(); string(r.Ref) != fmt.Sprint(-n) {
			t.Fatalf("got ref %s, want %d", r.Ref, -n)
		}
	}
}

func FuzzPlainFieldsAreThoseOfParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":"b","a":""}`, `{ "é" : -1.50E+3 , "t":true,"f":false }`, `[1,2]`, `["a","]},:"]`, "[\"\ufffd\",\"\x7f\"]", `{}`, `[ ]`, `["a"]`, `["a","b","c"]`,
		`{"a":"b","c":null}`, `{"a":"b","c":"\n"}`, `["a","\ud800"]`, `["a",{"b64":"/w=="}]`, `["a",[]]`, `{"a":{}}`, `"ab"`, `12`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if text = bytes.Trim(text, " \t\r\n"); !utf8.Valid(text) || !json.Valid(text) {
			return
		}
		want, err := fieldjson.Parse(text)
		var r request
		room := entryRoom{bytes: len(text), items: 2 * len(text)}
		for i := range 2 { // entries share the room
			if p := r.parseFields(text, &room); (p == nil) != (err == nil) || p != nil && p.message != err.Error() {
				t.Fatalf("the problem is %v, want %v", p, err)
			} else if p == nil && !slices.EqualFunc(r.entries[i], want, bytes.Equal) {
				t.Fatalf("got %q, want %q", r.entries[i], want)
			}
		}
	})
}
