package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/weirmq/weir/config/internal/document"
)

const typeKey = "type"

// Adapter is one item of the adapters list: a type, and keys that only that type knows how to read. It may be copied,
// and used from several goroutines. A literal with only a Type is an adapter with no other keys.
type Adapter struct {
	// Type chooses the adapter. [Parse] gives it in lower case, and does not check that it exists.
	Type string

	node     *document.Node
	source   string // the file, as errors name it
	folder   string // where relative paths start
	optional bool
	files    *Files // nil if files are read from the disk each time
}

// Optional reports whether this is a default listener that a program which embeds the broker need not link.
func (a Adapter) Optional() bool { return a.optional }

// NewAdapter returns the Adapter that a file would describe with this type and these other keys, for programs that
// embed the broker. The values may be strings, numbers, bools, durations and [encoding.TextMarshaler]s, and slices,
// pointers and string-keyed maps of them. They are copied, variables are not expanded in them, and a relative [Path]
// starts at the working directory.
func NewAdapter(typ string, keys map[string]any) (Adapter, error) {
	if typ == "" {
		return Adapter{}, errors.New("an adapter needs a type")
	}
	a := Adapter{Type: typ}
	if _, given := keys[typeKey]; given {
		return Adapter{}, a.Errorf(typeKey, "the type is an argument of its own, not one of the keys")
	}
	report := &document.Report{Source: a.origin()}
	a.node = document.FromValue(keys, report)
	if err := report.Err(); err != nil {
		return Adapter{}, err
	}
	return a, nil
}

// Decode stores every key but type in the struct that into points to, and returns all the unknown keys and bad values
// as one error, after which the struct may be partly filled.
//
// Fields are tagged `yaml:"name"`, or `yaml:",inline"` for a struct whose keys stand beside the others. A field may be
// a string, bool, number, [time.Duration], [Size], [Path] or [encoding.TextUnmarshaler], or a struct, pointer, slice
// or string-keyed map of these. A field whose key is absent keeps its value, so set defaults first. A key that is
// present replaces a slice or map as a whole. A key with no value gives an empty slice or map, makes a pointer to a
// struct non-nil, and is an error for a single value.
func (a Adapter) Decode(into any) error {
	if target := reflect.ValueOf(into); target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return a.Errorf("", "Decode needs a pointer to a struct, got %T", into)
	}
	report := &document.Report{Source: a.origin()}
	newBinder(report, a.folder).Bind(a.node, into, typeKey)
	return report.Err()
}

// Errorf returns an error at the line of key, which is a dotted path such as "listen" or "in.0.topic". For "" or a
// key that is absent, the line is that of the nearest enclosing value. The format is that of [fmt.Errorf], %w included.
//
// Control characters in the message are escaped. A value of this adapter that is a secret or came from a variable is
// replaced wherever the message has all of it; the caller must not show parts of one.
func (a Adapter) Errorf(key string, format string, args ...any) error {
	var keys []string
	if key != "" {
		keys = strings.Split(key, ".")
	}
	return document.Wrap(a.origin(), a.node, keys, fmt.Errorf(format, args...))
}

// origin is what a's errors begin with.
func (a Adapter) origin() string {
	if a.source != "" {
		return a.source
	}
	return "adapter " + document.Quote(a.Type)
}
