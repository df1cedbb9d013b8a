package protocol

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirmq/weir/broker"
)

// parseAll shows every request in the input, up to the first fatal one. It also returns the buffer's final size.
func parseAll(p *Parser, r io.Reader) (shown []string, buffer int) {
	for in := broker.NewInput(r); ; {
		before := cap(in.Bytes())
		requests, err := p.Read(in)
		buffer = max(before, cap(in.Bytes()))
		for _, request := range requests {
			if shown = append(shown, fmt.Sprintf("%q%s", request.Args, request.Refusal)); request.Fatal {
				return shown, buffer
			}
		}
		if err != nil {
			return shown, buffer
		}
	}
}

// command has arguments of those sizes.
func command(sizes ...int) string {
	text := fmt.Sprintf("*%d\r\n", len(sizes))
	for _, size := range sizes {
		text += fmt.Sprintf("$%d\r\n%s\r\n", size, strings.Repeat("v", size))
	}
	return text
}

func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*0\r\n*-1\r\nPING\n", "a \"b\\x41\" 'c\\''\r\n", "*2\r\n$20\r\n01234567890123456789\r\n$1\r\na\r\nPING\n",
		"*9\r\n" + strings.Repeat("$9\r\n123456789\r\n", 9) + "PING\n", "*1\r\n$1\r\nab\r\n",
		// These lie on either side of what smallCommand takes, which a byte at a time never reaches.
		"*01\r\n$1\r\na\r\n", "*1\r\n$01\r\na\r\n", "*1\r\n$\r\n\r\n", "*1\r\n$-1\r\n", "*1\r\n:1\r\na\r\n", "*1\n$1\r\na\r\n", "*1\r\n$1\r\na\r\r", "*1\r\n$10000\r\n",
		command(16) + command(17) + command(1), command(16, 16, 16, 16) + command(16, 16, 16, 14, 0) + command(16, 16, 16, 15, 1) + command(16, 16, 16, 16, 0) + command(16, 16, 16, 16, 1) + command(1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		want, buffer := parseAll(&Parser{MaxArg: 16, MaxCommand: 100}, bytes.NewReader(input))
		got, _ := parseAll(&Parser{MaxArg: 16, MaxCommand: 100}, iotest.OneByteReader(bytes.NewReader(input)))
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("a byte at a time gives %s, and all at once %s", got, want)
		}
		if buffer > max(2<<10, 4*len(input)) {
			t.Fatalf("%d bytes of input took a buffer of %d", len(input), buffer)
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, seed := range []string{"0", "-0", "01", "+1", "-9223372036854775808", "9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Fatalf("ParseInt(%q) = %d, %t", text, got, ok)
		}
	})
}

func TestBufferShrinksAfterALargeCommand(t *testing.T) {
	p := &Parser{MaxArg: 4 << 20, MaxCommand: 8 << 20}
	large := fmt.Sprintf("*1\r\n$%d\r\n%s\r\n", 4<<20, strings.Repeat("v", 4<<20))
	shown, buffer := parseAll(p, io.MultiReader(strings.NewReader(large), strings.NewReader("PING\n")))
	if len(shown) != 2 || len(shown[0]) != 4<<20+4 || buffer > 256<<10 {
		t.Fatalf("got %d requests, and a buffer of %d", len(shown), buffer)
	}
}
