package fieldjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func pairs(flat [][]byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := 0; i < len(flat) && yield(flat[i], flat[i+1]); i += 2 {
		}
	}
}

func items(texts ...string) (flat [][]byte) {
	for _, text := range texts {
		flat = append(flat, []byte(text))
	}
	return flat
}

func TestAppend(t *testing.T) {
	for want, flat := range map[string][][]byte{
		`{}`:                               nil,
		`{"z":"1","a":"","":"é<"}`:         items("z", "1", "a", "", "", "é<"),
		`{"\"":"\\\n\r\t\u0000"}`:          items(`"`, "\\\n\r\t\x00"),
		`["a","1","b","2","a","3"]`:        items("a", "1", "b", "2", "a", "3"),
		`["a","1","b",{"b64":"eP8="}]`:     items("a", "1", "b", "x\xff"),
		`[{"b64":"/w=="},"1","b64","abc"]`: items("\xff", "1", "b64", "abc"),
	} {
		if got := string(Append([]byte("x,"), pairs(flat))); got != "x,"+want {
			t.Errorf("got %s, want x,%s", got, want)
		}
	}
}

func TestAppendManyFields(t *testing.T) {
	var flat [][]byte
	for i := range 100_000 {
		flat = append(flat, []byte(strconv.Itoa(i)), nil)
	}
	if got := Append(nil, pairs(flat)); got[0] != '{' {
		t.Errorf("unique names gave %.20s", got)
	}
	if got := Append(nil, pairs(append(flat, items("777", "")...))); got[0] != '[' {
		t.Errorf("a repeated name gave %.20s", got)
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 256)
	for _, flat := range [][][]byte{items("sku", "A-7", "note", "é\n"), items("a", "\xff", "a", "2")} {
		fields := pairs(flat)
		// The least of several runs, because the race detector makes a sync.Pool drop items at random.
		least := 1.0
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { dst = Append(dst[:0], fields) }))
		}
		if least != 0 {
			t.Errorf("%q allocates", flat)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	pieces := []string{"a", "b64", `"`, `\`, `\ud800`, "\x00", "\n", ",", "é", "😀", "\ufffd", "\u2028", "\xff", "\xed\xa0\x80"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		flat := make([][]byte, 2+2*random.IntN(3))
		for i := range flat {
			for range random.IntN(4) {
				flat[i] = append(flat[i], pieces[random.IntN(len(pieces))]...)
			}
		}
		checkRoundTrip(t, flat)
	}
}

func checkRoundTrip(t *testing.T, flat [][]byte) {
	t.Helper()
	encoded := Append(nil, pairs(flat))
	got, err := Parse(encoded)
	if err != nil || !json.Valid(encoded) || !slices.EqualFunc(got, flat, bytes.Equal) {
		t.Fatalf("%q became %s, then %q, %v", flat, encoded, got, err)
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add([]byte("a\"\\\x01\x7fé\xff\xe2\x82"))
	f.Fuzz(func(t *testing.T, s []byte) {
		var got string
		err := json.Unmarshal(AppendString(nil, s), &got)
		if want := string(bytes.Runes(s)); err != nil || got != want {
			t.Errorf("%q came back as %q, %v", s, got, err)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	fields := pairs(items("_subject", "orders.paid", "data", string(bytes.Repeat([]byte("x"), 100))))
	var dst []byte
	for b.Loop() {
		dst = Append(dst[:0], fields)
	}
}
