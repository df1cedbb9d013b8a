package jetstream

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// The keys of notes. The keys and the JSON in the notes are a stored format: add fields, but never change one.
const (
	settingsNote  = "nats"
	republishNote = "nats.republish" // of a stream: "1" while its settings have a republish
	deliveredNote = "nats.delivered" // of a group: its consumer sequence and the ordinal last delivered, in decimal
)

const (
	maxSettingsSize = 192 << 10
	cachedNotes     = 4096
)

// noteCache has parsed notes by their text, so that a note is not parsed again for each message.
type noteCache[T any] struct {
	byText map[string]*T
	// The latest note is usually the next one too. Comparing it costs less than hashing it.
	latestText string
	latest     *T
}

// parse returns the zero T for no note. The result must not be changed.
func (c *noteCache[T]) parse(note string) *T {
	if c.latest != nil && note == c.latestText {
		return c.latest
	}
	if c.latestText, c.latest = note, c.byText[note]; c.latest == nil {
		if c.byText == nil || len(c.byText) >= cachedNotes {
			c.byText = map[string]*T{}
		}
		c.latest = new(T)
		c.byText[note] = c.latest
		_ = json.Unmarshal([]byte(note), c.latest) // only this package writes them
	}
	return c.latest
}

func noteOf(settings any) (string, error) {
	text, err := json.Marshal(settings)
	if len(text) > maxSettingsSize {
		return "", badRequest.with("the configuration may take %d bytes", maxSettingsSize)
	}
	return string(text), err
}

// features maps an unsupported setting to the feature that it belongs to, for the text of the error.
var features = map[string]string{"mirror": "mirrors", "mirror_direct": "mirrors"}

// decode reads a request into a struct. A key that the struct lacks gives an error of the kind refusal, unless its
// value is off or the key is among ignored.
func decode(body []byte, into any, refusal errorKind, ignored ...string) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	var all map[string]any
	if err := json.Unmarshal(body, &all); err != nil {
		return badJSON.with("invalid JSON: %v", err)
	} else if err := json.Unmarshal(body, into); err != nil {
		return badJSON.with("invalid JSON: %v", err)
	}
	for field := range reflect.TypeOf(into).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(all, key)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if isOff(all[key]) || slices.Contains(ignored, key) {
			continue
		} else if feature := features[key]; feature != "" {
			return refusal.unsupported(feature + " (" + key + ")")
		}
		return refusal.unsupported("the setting " + key[:min(len(key), 100)])
	}
	return nil
}

func isOff(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(inner any) bool { return !isOff(inner) })
	case []any:
		return len(v) == 0
	}
	return slices.Contains([]any{nil, false, 0.0, "", "none", "default", "0001-01-01T00:00:00Z"}, value)
}

// ownMetadata leaves out the keys that nats-server keeps for itself.
func ownMetadata(metadata map[string]string) map[string]string {
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_nats.") })
	if len(metadata) == 0 {
		return nil
	}
	return metadata
}

// sameJSON compares two configurations. It treats nil and empty as equal.
func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// orUnlimited returns -1, JetStream's value for no limit, unless limit is positive.
func orUnlimited(limit int64) int64 {
	if limit <= 0 {
		return -1
	}
	return limit
}
