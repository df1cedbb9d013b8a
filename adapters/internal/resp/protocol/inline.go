package protocol

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const spaces = " \t\r\n\v\f"

// splitInline splits a line as a person types it: spaces separate words. A word may be in 'single quotes', or in
// "double quotes", which allow escapes such as \n and \xff.
func splitInline(line []byte) (args [][]byte, ok bool) {
	for {
		if line = bytes.TrimLeft(line, spaces); len(line) == 0 {
			return args, true
		}
		end := bytes.IndexAny(line, spaces+`"'`)
		if end < 0 {
			end = len(line)
		}
		word := append([]byte{}, line[:end]...)
		if line = line[end:]; len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			if word, line, ok = unquote(word, line[1:], line[0]); !ok {
				return nil, false
			}
		}
		args = append(args, word)
	}
}

// unquote appends the text up to the closing quote, which must end the word.
func unquote(word, line []byte, quote byte) (_, rest []byte, ok bool) {
	for len(line) > 0 {
		b, size := line[0], 1
		switch {
		case b == quote:
			return word, line[1:], len(line) == 1 || strings.IndexByte(spaces, line[1]) >= 0
		case b != '\\' || len(line) == 1:
		case quote == '"':
			b, size = unescape(line)
		case line[1] == '\'':
			b, size = '\'', 2
		}
		word, line = append(word, b), line[size:]
	}
	return nil, nil, false
}

func unescape(text []byte) (b byte, size int) {
	var decoded [1]byte
	if len(text) >= 4 && text[1] == 'x' {
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
