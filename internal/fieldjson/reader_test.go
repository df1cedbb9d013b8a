package fieldjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll describes each entry, and then any error.
func readAll(in io.Reader) string {
	var seen []string
	for r := NewReader(in); ; {
		fields, at, err := r.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(seen, "; ")
		} else if err != nil {
			return strings.Join(append(seen, err.Error()), "; ")
		}
		seen = append(seen, fmt.Sprintf("%s: %s", at, bytes.Join(fields, []byte(" "))))
	}
}

var inputs = map[string]string{
	"": "", " [ ]\n[]": "",
	"{\"n\":1}\r{\"n\":2}\r\n\n\ufeff{\"n\":3}{\"n\":4}":           "line 1: n 1; line 2: n 2; line 4: n 3; line 4: n 4",
	"{\r\n \"n\": [1,\r\n 2]\r\n}\r\n{\"n\":\"}\\\\\",\"\\\"\":1}": `line 1: n [1,2]; line 5: n }\ " 1`,
	"[{\"n\":1},\n [\"n\",2]\n]\n[{\"n\":3}]{\"n\":4}":             "line 1, item 1: n 1; line 2, item 2: n 2; line 4, item 1: n 3; line 4: n 4",
	`["a",1,"a",{"b":2}] [{"b64":"aGk="},[1]]`:                     `line 1: a 1 a {"b":2}; line 1: hi [1]`,

	`[{"n":1}`:          "line 1, item 1: n 1; line 1: the input ends before the array's closing bracket",
	`[{"n":1},`:         "line 1, item 1: n 1; line 1, item 2: invalid JSON: it ends too early",
	`[{"n":1} {"n":2}]`: "line 1, item 1: n 1; line 1: expected a comma or a closing bracket after item 1",
	`[{"n":1},7]`:       `line 1, item 1: n 1; line 1, item 2: expected a JSON object such as {"sku":"A-7"}, got "7"`,
	`[{}]`:              "line 1, item 1: fields: an entry needs at least one field",
	"[":                 "line 1: fields: invalid JSON: it ends too early",
	"{\x00\"\x00":       "line 1: it has a zero byte; save it as UTF-8, or as UTF-16 with a byte order mark",
}

func TestReader(t *testing.T) {
	for input, want := range inputs {
		if got := readAll(iotest.OneByteReader(strings.NewReader(input))); got != want {
			t.Errorf("%q:\n got %s\nwant %s", input, got, want)
		}
	}
}

func TestReaderNamesALineThatIsCutShortWithoutReadingOn(t *testing.T) {
	for _, cut := range []string{`{`, `{"n`, `{"n":`, `{"n":1`, `{"n":1,`, `{"n":[1,`, `["n",`} {
		in := io.MultiReader(strings.NewReader("\n"+cut+"\n{\"n\":2}\n{\"n\":3}\n"), iotest.ErrReader(errors.New("it read on")))
		if got := readAll(in); !strings.HasPrefix(got, "line 2: ") || !strings.Contains(got, "invalid JSON") {
			t.Errorf("%s: %s", cut, got)
		}
	}
}

func TestReaderHoldsOneItemAtATime(t *testing.T) {
	const items = 50_000
	r := NewReader(strings.NewReader("[" + strings.Repeat(`{"n":1},`, items) + `{"n":1}]`))
	for i := range items {
		if _, at, err := r.Next(); err != nil || at.Item != i+1 || cap(r.text) > 64 {
			t.Fatalf("%s: %v, with %d bytes held", at, err, cap(r.text))
		}
	}
}

func FuzzReaderAgreesWithParse(f *testing.F) {
	for input := range inputs {
		f.Add([]byte(input))
	}
	for input := range accepted {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := readAll(bytes.NewReader(data))
		if fields, err := Parse(data); err == nil && !strings.HasSuffix(got, ": "+string(bytes.Join(fields, []byte(" ")))) {
			t.Fatalf("got %q, want %q", got, fields)
		}
	})
}

func TestReaderReturnsNoPartOfAMalformedLine(t *testing.T) {
	for _, line := range []string{`{"a":{"b":1}},"c":2}`, `{"a":1}}`, `{"a":1} oops`, `["a",[1]],"b",2]`, "{\"a\":1}\xef"} {
		got := readAll(iotest.OneByteReader(strings.NewReader("{\"n\":1}\ufeff{\"n\":2} \t\r" + line + "\n{\"n\":3}\n")))
		if want := "line 1: n 1; line 1: n 2; line 2: " + errAfterEnd.Error(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}
