package fieldjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errEndsEarly = errors.New("invalid JSON: it ends too early")
	errAfterEnd  = errors.New("fields: unexpected data after the closing bracket")
	errNotUTF8   = errors.New(`the string is not valid UTF-8; send other bytes as {"b64":"..."}`)
)

// tokenReader is a json.Decoder that refuses the strings which encoding/json would silently repair.
type tokenReader struct {
	data    []byte
	decoder *json.Decoder
}

func newTokenReader(data []byte) tokenReader {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return tokenReader{data, decoder}
}

func (r tokenReader) more() bool { return r.decoder.More() }

// rest returns what follows the latest token.
func (r tokenReader) rest() []byte { return r.data[r.decoder.InputOffset():] }

// nests reports whether the next value is an object or an array.
func (r tokenReader) nests() bool {
	rest := bytes.TrimLeft(r.rest(), " \t\r\n,:")
	return len(rest) > 0 && (rest[0] == '{' || rest[0] == '[')
}

// whole returns the next value as it is written.
func (r tokenReader) whole() (raw json.RawMessage, _ error) {
	if err := r.decoder.Decode(&raw); err != nil {
		return nil, invalid(err)
	}
	return raw, nil
}

func invalid(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errEndsEarly
	}
	return fmt.Errorf("invalid JSON: %w", err)
}

func (r tokenReader) next() (json.Token, error) {
	start := r.decoder.InputOffset()
	token, err := r.decoder.Token()
	if err != nil {
		return nil, invalid(err)
	}
	if text, ok := token.(string); ok && strings.Contains(text, string(utf8.RuneError)) {
		source := r.data[start:r.decoder.InputOffset()]
		if !utf8.Valid(source) {
			return nil, errNotUTF8
		}
		if hasLoneSurrogate(source) {
			return nil, errors.New(`the string has a lone surrogate escape (\ud800 to \udfff), which is not a character`)
		}
	}
	return token, nil
}

// hasLoneSurrogate takes text that ends in a well-formed JSON string and has no backslash before that.
func hasLoneSurrogate(source []byte) bool {
	const escapeLen = len(`\u0000`)
	for i := 0; i < len(source); i++ {
		if source[i] != '\\' {
			continue
		}
		if first := escapedUnit(source[i:]); utf16.IsSurrogate(first) {
			i += escapeLen
			if utf16.DecodeRune(first, escapedUnit(source[i:])) == utf8.RuneError {
				return true
			}
		}
		i++ // the escaped byte may itself be a backslash
	}
	return false
}

// escapedUnit returns the value of the \uXXXX that source starts with, or 0 if it starts otherwise.
func escapedUnit(source []byte) rune {
	digits, ok := bytes.CutPrefix(source, []byte(`\u`))
	if !ok {
		return 0
	}
	unit, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // the decoder has checked the digits
	return rune(unit)
}
