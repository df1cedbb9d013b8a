package document

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FromValue returns the tree of a Go value made of maps with string keys, slices, pointers, strings, numbers, bools,
// durations and [encoding.TextMarshaler]s. Nothing in it is expanded. Errors go to report.
func FromValue(value any, report *Report) *Node {
	root := new(Node)
	fillFromValue(root, reflect.ValueOf(value), 0, report)
	return root
}

func fillFromValue(n *Node, value reflect.Value, depth int, report *Report) {
	if depth > maxDepth {
		report.Add(n, "%s", tooDeep)
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if depth > maxDepth || report.Full() || !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return
	}
	add := func(key string, value reflect.Value) {
		child := n.newChild(key, 0)
		n.Children = append(n.Children, child)
		fillFromValue(child, value, depth+1, report)
	}

	text, isScalar, err := scalarText(value)
	switch {
	case err != nil:
		report.Add(n, "%v", err)
	case isScalar:
		n.Kind, n.Text = Scalar, text
	case value.Kind() == reflect.Pointer:
		fillFromValue(n, value.Elem(), depth+1, report)
	case value.Kind() == reflect.Slice, value.Kind() == reflect.Array:
		n.Kind = List
		for i := range value.Len() {
			add(n.nextIndex(), value.Index(i))
		}
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
		n.Kind = Mapping
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			add(key.String(), value.MapIndex(key))
		}
	default:
		report.Add(n, "a %s cannot be a setting; use maps with string keys, slices, strings, numbers and bools", value.Type())
	}
}

// scalarText returns a single value as it would be typed in a file.
func scalarText(value reflect.Value) (text string, isScalar bool, err error) {
	switch v := value.Interface().(type) {
	case time.Duration:
		if 0 < v && v < time.Millisecond {
			return fmt.Sprintf("0.%06dms", v.Nanoseconds()), true, nil // a file has no smaller unit
		}
		return v.String(), true, nil
	case []byte:
		return string(v), true, nil
	case encoding.TextMarshaler:
		data, err := v.MarshalText()
		return string(data), true, err
	}
	switch {
	case value.Kind() == reflect.String:
		return value.String(), true, nil
	case value.Kind() == reflect.Bool:
		return strconv.FormatBool(value.Bool()), true, nil
	case value.CanInt():
		return strconv.FormatInt(value.Int(), 10), true, nil
	case value.CanUint():
		return strconv.FormatUint(value.Uint(), 10), true, nil
	case value.CanFloat():
		return strconv.FormatFloat(value.Float(), 'f', -1, value.Type().Bits()), true, nil
	}
	return "", false, nil
}
