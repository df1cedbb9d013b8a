package fieldjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Parse reads a JSON object, or a flat array of names and values, and returns name, value, name, value and so on, in
// their order and with repeated names kept. The result shares no memory with data.
//
// An item is a string or {"b64":"..."}; a number, true or false is taken as its text, exactly as written. Anything
// else is an error that names the field, as is text that could be stored only by altering it. There must be at least
// one field.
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
		name, err := readItem(tokens)
		if err != nil {
			return nil, fmt.Errorf("name of field %d: %w", len(flat)/2+1, err)
		}
		if !tokens.more() {
			return nil, fmt.Errorf("field %s: the name has no value after it", quoteName(name))
		}
		value, err := readItem(tokens)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", quoteName(name), err)
		}
		flat = append(flat, name, value)
	}
	if _, err := tokens.next(); err != nil {
		return nil, fmt.Errorf("fields: %w", err)
	}
	if len(bytes.Trim(tokens.rest(), " \t\r\n")) > 0 {
		return nil, errors.New("fields: unexpected data after the closing bracket")
	}
	if len(flat) == 0 {
		return nil, errors.New("fields: an entry needs at least one field")
	}
	return flat, nil
}

func readItem(tokens tokenReader) ([]byte, error) {
	token, err := tokens.next()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return []byte(token), nil
	case json.Number:
		return []byte(token), nil
	case bool:
		return strconv.AppendBool(nil, token), nil
	case nil:
		return nil, errors.New("null cannot be stored; send a string, or leave the field out")
	}
	if token == json.Delim('{') {
		return readBase64(tokens)
	}
	return nil, errors.New("a nested array cannot be stored; send it as a string")
}

var errNestedObject = errors.New(`a nested object other than {"b64":"..."} cannot be stored; send it as a string`)

// readBase64 reads the rest of {"b64":"..."} after its opening brace. Padding is optional.
func readBase64(tokens tokenReader) ([]byte, error) {
	var parts [3]json.Token // key, text, closing brace
	for i := range parts {
		var err error
		if parts[i], err = tokens.next(); err != nil {
			return nil, err
		}
		if parts[0] != "b64" {
			return nil, errNestedObject
		}
	}
	text, ok := parts[1].(string)
	if !ok || parts[2] != json.Delim('}') {
		return nil, errNestedObject
	}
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
