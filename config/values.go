package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/weirmq/weir/config/internal/bind"
	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/internal/quantity"
)

// Size is a number of bytes, written as 1024, 512KiB, 10GB or "10 gib".
type Size int64

// Path is a file or folder. Decoding resolves a relative one against the folder of the configuration file, and leaves
// an empty one empty.
type Path string

// syncInterval is written as always or a duration.
type syncInterval time.Duration

// startAtEnd is written as beginning or end.
type startAtEnd bool

// refuseWhenFull is written as drop-oldest or refuse.
type refuseWhenFull bool

// newBinder returns a binder that knows this package's types, and resolves paths against folder.
func newBinder(report *document.Report, folder string) bind.Binder {
	return bind.Binder{Report: report, Parsers: map[reflect.Type]bind.Parser{
		reflect.TypeFor[time.Duration]():   func(text string) (any, error) { return quantity.ParseDuration(text) },
		reflect.TypeFor[[]time.Duration](): parseDurations,
		reflect.TypeFor[Size]():            func(text string) (any, error) { return quantity.ParseSize(text) },
		reflect.TypeFor[Path]():            func(text string) (any, error) { return parsePath(text, folder) },
		reflect.TypeFor[syncInterval]():    parseSync,
		reflect.TypeFor[startAtEnd]():      parseStart,
		reflect.TypeFor[refuseWhenFull]():  func(text string) (any, error) { return quantity.ParseWhenFull(text) },
	}}
}

// parseDurations reads a list that is written without its brackets.
func parseDurations(text string) (any, error) {
	var waits []time.Duration
	for item := range strings.SplitSeq(text, ",") {
		wait, err := quantity.ParseDuration(item)
		if err != nil {
			return nil, err
		}
		waits = append(waits, wait)
	}
	return waits, nil
}

func parsePath(text, folder string) (string, error) {
	if text == "~" || strings.HasPrefix(text, "~/") {
		return "", errors.New("expected a path with ${HOME} in place of ~, which only a shell expands")
	}
	return resolve(text, folder), nil
}

func resolve(path, folder string) string {
	if path == "" || filepath.IsAbs(path) || filepath.Clean(folder) == "." {
		return path
	}
	return filepath.Join(folder, path)
}

// word returns text as it is compared with a keyword.
func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func parseSync(text string) (any, error) {
	if word(text) == "always" {
		return time.Duration(0), nil
	}
	interval, err := quantity.ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("expected always or %s", strings.TrimPrefix(err.Error(), "expected "))
	}
	return interval, nil
}

func parseStart(text string) (any, error) {
	switch word(text) {
	case "beginning":
		return false, nil
	case "end":
		return true, nil
	}
	return nil, errors.New("expected beginning or end")
}
