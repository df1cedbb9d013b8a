package fieldjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var accepted = map[string][][]byte{
	` {"z" : "1", "a":"", "z":"2"} ` + "\r\n":                    items("z", "1", "a", "", "z", "2"),
	`["a","1",{"b64":"/w=="},{"b64":"/w"}]`:                      items("a", "1", "\xff", "\xff"),
	`{"a":1.50,"b":-0,"c":1E400,"d":true}`:                       items("a", "1.50", "b", "-0", "c", "1E400", "d", "true"),
	`[12345678901234567890123,false]`:                            items("12345678901234567890123", "false"),
	`{"b64":"/w=="}`:                                             items("b64", "/w=="),
	`{"a":null,"b":[ ],"c":{}}`:                                  items("a", "null", "b", "[]", "c", "{}"),
	"{\"a\": {\r\n \"z\": [1.50, \"<\\u00e9 >\"], \"z\": null}}": items("a", `{"z":[1.50,"<\u00e9 >"],"z":null}`),
	`["a",{"b64":1},"b",{"b64":"","x":1}]`:                       items("a", `{"b64":1}`, "b", `{"b64":"","x":1}`),
	`{"a":[{"b64":"/w=="}]}`:                                     items("a", `[{"b64":"/w=="}]`),
	`{"a":` + nested(9_999) + `}`:                                items("a", nested(9_999)),
	`{"a":{"b64":""}}`:                                           items("a", ""),
	`{"a":"\ud83d\ude00\ufffd\\ud800` + "\ufffd\"}":              items("a", "😀\ufffd\\ud800\ufffd"),
}

var refused = map[string]string{
	``:                             "ends too early",
	`"a"`:                          "expected an object",
	`null`:                         "expected an object",
	`{}`:                           "at least one field",
	`[]`:                           "at least one field",
	`["a","1","b"]`:                `field "b": the name has no value`,
	`[null,"1"]`:                   "name of field 1: expected a string",
	`[{"a":1},{"a":2}]`:            "name of field 1: expected a string",
	`{{"b64":"aGk="}:1}`:           "invalid JSON",
	`{"a"[1]}`:                     "invalid JSON",
	`{"a":[1,]}`:                   `field "a": invalid JSON`,
	`{"a":[1`:                      "ends too early",
	"{\"a\":[\"\xff\"]}":           `field "a": the string is not valid UTF-8`,
	`{"a":` + nested(10_001) + `}`: "exceeded max depth",
	`{"a":{"b64":"!!"}}`:           `field "a": b64 is not standard base64`,
	"{\"a\":\"\xff\"}":             `field "a": the string is not valid UTF-8`,
	"{\"a\":1,\"\xff\":1}":         "name of field 2: the string is not valid UTF-8",
	`{"a":"\ud800"}`:               `field "a": the string has a lone surrogate`,
	`{"a":"\ude00\ud83d"}`:         "lone surrogate",
	`{"a":"\ud83d\n"}`:             "lone surrogate",
	`{"\udc00":"1"}`:               "name of field 1: the string has a lone surrogate",
	`{"a":"1"} x`:                  "after the closing bracket",
	`{"a":"1"}{}`:                  "after the closing bracket",
	`{"a":"1"`:                     "ends too early",
	`{"a":"1",}`:                   "invalid JSON",
	`{"a":"1"]`:                    "invalid JSON",
	`{"a" "1"}`:                    "invalid JSON",
	`{1:"1"}`:                      "invalid JSON",
	`["a",01]`:                     "invalid JSON",
	`{"\u001b[2J":nul}`:            `field "\x1b[2J": invalid`,
	`["` + longName + `",nul]`:     `field "` + longName[:40] + `"...: invalid`,
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

var longName = strings.Repeat("n", 500)

func TestParse(t *testing.T) {
	for data, want := range accepted {
		if got, err := Parse([]byte(data)); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("Parse(%s) = %q, %v", data, got, err)
		}
	}
	for data, want := range refused {
		if _, err := Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %s", data, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for data := range accepted {
		f.Add([]byte(data))
	}
	for data := range refused {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		flat, err := Parse(data)
		if err != nil {
			if text := err.Error(); len(text) > 600 || strings.ContainsFunc(text, unicode.IsControl) {
				t.Fatalf("unsafe error %q", text)
			}
			return
		}
		if !json.Valid(data) || !utf8.Valid(data) {
			t.Fatalf("accepted %q", data)
		}
		checkRoundTrip(t, flat)
	})
}
