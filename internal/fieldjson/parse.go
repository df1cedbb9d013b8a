package fieldjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Parse reads a JSON object, or a flat array of names and values, and returns name, value, name, value and so on, in
// their order and with repeated names kept. The result shares no memory with data.
//
// A string or {"b64":"..."} is taken as its bytes, and a number, true or false as its text, exactly as written. A
// value may also be null, an array or any other object, up to 10,000 levels deep, and is then its JSON text without
// the white space between tokens. Text that could be stored only by altering it is an error that names the field.
// There must be at least one field.
func Parse(data []byte) ([][]byte, error) {
	tokens := newTokenReader(data)
	opener, err := tokens.next()
	if err != nil {
		return nil, fmt.Errorf("fields: %w", err)
	}
	if opener != json.Delim('{') && opener != json.Delim('[') {
		return nil, errors.New("fields: expected an object, or a flat array of names and values")
	}

	var flat [][]byte
	for tokens.more() {
		name, err := readScalar(tokens)
		if err != nil {
			return nil, fmt.Errorf("name of field %d: %w", len(flat)/2+1, err)
		}
		if !tokens.more() {
			return nil, fmt.Errorf("field %s: the name has no value after it", quoteName(name))
		}
		value, _, err := readItem(tokens)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", quoteName(name), err)
		}
		flat = append(flat, name, value)
	}
	if _, err := tokens.next(); err != nil {
		return nil, fmt.Errorf("fields: %w", err)
	}
	if len(bytes.Trim(tokens.rest(), " \t\r\n")) > 0 {
		return nil, errAfterEnd
	}
	if len(flat) == 0 {
		return nil, errors.New("fields: an entry needs at least one field")
	}
	return flat, nil
}

// ParseScalar reads one well-formed string, number, boolean or {"b64":"..."}, as Parse does.
func ParseScalar(data []byte) ([]byte, error) { return readScalar(newTokenReader(data)) }

func readScalar(tokens tokenReader) ([]byte, error) {
	item, scalar, err := readItem(tokens)
	if err == nil && !scalar {
		return nil, errors.New(`expected a string, a number, a boolean or {"b64":"..."}`)
	}
	return item, err
}

// readItem reports as scalar all but null, an array, and an object other than {"b64":"..."}.
func readItem(tokens tokenReader) (item []byte, scalar bool, _ error) {
	if tokens.nests() {
		return readNested(tokens)
	}
	token, err := tokens.next()
	if err != nil {
		return nil, false, err
	}
	switch token := token.(type) {
	case string:
		return []byte(token), true, nil
	case json.Number:
		return []byte(token), true, nil
	case bool:
		return strconv.AppendBool(nil, token), true, nil
	case nil:
		return []byte("null"), false, nil
	}
	return nil, false, fmt.Errorf("invalid JSON: expected a value, got %v", token)
}

func readNested(tokens tokenReader) (item []byte, scalar bool, _ error) {
	raw, err := tokens.whole()
	if err != nil {
		return nil, false, err
	} else if text, ok := cutBase64(raw); ok {
		item, err = decodeBase64(text)
		return item, true, err
	} else if !utf8.Valid(raw) {
		return nil, false, errNotUTF8
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, raw)
	return compact.Bytes(), false, err
}

// cutBase64 returns the string in {"b64":"..."}, and false for anything else.
func cutBase64(data []byte) (string, bool) {
	tokens, text := newTokenReader(data), ""
	for _, want := range []json.Token{json.Delim('{'), "b64", nil, json.Delim('}')} {
		token, err := tokens.next()
		ok := token == want
		if want == nil {
			text, ok = token.(string)
		}
		if err != nil || !ok {
			return "", false
		}
	}
	return text, true
}

// decodeBase64 takes the standard alphabet, with or without padding.
func decodeBase64(text string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.Contains(text, "=") {
		encoding = base64.StdEncoding
	}
	item, err := encoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("b64 is not standard base64: %w", err)
	}
	return item, nil
}

// quoteName makes a name safe and short enough for an error.
func quoteName(name []byte) string {
	const maxRunes = 40
	quoted := fmt.Sprintf("%.*q", maxRunes, name)
	if len(name) > maxRunes && quoted != fmt.Sprintf("%.*q", maxRunes+1, name) {
		quoted += "..."
	}
	return quoted
}
