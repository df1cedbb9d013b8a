// Package bind decodes a document's nodes into Go values, and reports unknown keys and values of the wrong type.
// It may import document and the packages in the top-level internal folder.
package bind

import (
	"reflect"

	"github.com/weirmq/weir/config/internal/document"
)

// Parser reads a single value. Its error says what was expected, and does not repeat the text.
type Parser func(text string) (any, error)

// Binder decodes nodes and reports what does not fit.
type Binder struct {
	Report *document.Report

	// Parsers reads the types that have a syntax of their own. Each returns a value convertible to its type.
	// The parser of a slice type is used only when the slice is written as a single value.
	Parsers map[reflect.Type]Parser
}

// Bind decodes n into the struct that into points to, which must not be nil. The keys in others are allowed at the
// top of n and left alone. A field keeps its value if its key is absent; a slice or map is replaced as a whole. A
// field of type *document.Node receives the node itself.
func (b Binder) Bind(n *document.Node, into any, others ...string) {
	b.bindStruct(n, reflect.ValueOf(into).Elem(), others)
}

// BindValue is Bind for anything that a field can be.
func (b Binder) BindValue(n *document.Node, into any) { b.bind(n, reflect.ValueOf(into).Elem()) }

// Keys returns the children of n, which must be a Mapping or have no value.
func (b Binder) Keys(n *document.Node) []*document.Node {
	return b.children(n, document.Mapping, "keys and values, as in key: value")
}

// Items returns the children of n, which must be a List or have no value.
func (b Binder) Items(n *document.Node) []*document.Node {
	return b.children(n, document.List, "a list, as in [a, b] or lines that start with a dash and a space")
}

func (b Binder) children(n *document.Node, kind document.Kind, expected string) []*document.Node {
	if n == nil || n.Kind == document.Null || b.Report.Full() {
		return nil
	}
	if n.Kind != kind {
		b.Report.Add(n, "expected %s, got %s", expected, n.Describe())
		return nil
	}
	return n.Children
}

func (b Binder) bind(n *document.Node, target reflect.Value) {
	t := target.Type()
	if parse := b.parserFor(t, n); parse != nil {
		b.bindScalar(n, target, parse)
		return
	}
	switch {
	case t == reflect.TypeOf(n):
		target.Set(reflect.ValueOf(n))
	case t.Kind() == reflect.Pointer:
		b.bind(n, allocate(target))
	case t.Kind() == reflect.Struct:
		b.bindStruct(n, target, nil)
	case t.Kind() == reflect.Slice:
		items := b.Items(n)
		target.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			b.bind(item, target.Index(i))
		}
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		target.Set(reflect.MakeMap(t))
		for _, child := range b.Keys(n) {
			value := reflect.New(t.Elem()).Elem()
			b.bind(child, value)
			target.SetMapIndex(reflect.ValueOf(child.Key).Convert(t.Key()), value)
		}
	default:
		b.Report.Add(n, "cannot decode into the Go type %s", t)
	}
}

// allocate returns what a pointer points to, giving a nil pointer a zero value first.
func allocate(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return pointer.Elem()
}
