package bind

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weirmq/weir/config/internal/document"
)

// field is a key and the way to its struct field, through any inline structs.
type field struct {
	key   string
	index []int
}

func (b Binder) bindStruct(n *document.Node, target reflect.Value, others []string) {
	children := b.Keys(n)
	if len(children) == 0 {
		return
	}
	fields := fieldsOf(target.Type(), nil)
	for _, child := range children {
		if slices.Contains(others, child.Key) || b.Report.Full() {
			continue
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return f.key == child.Key }); i >= 0 {
			b.bind(child, fields[i].in(target))
			continue
		}
		known := slices.Clone(others)
		for _, f := range fields {
			known = append(known, f.key)
		}
		b.Report.Add(child, "%s", unknownKey(child.Key, known))
	}
}

// fieldsOf follows the yaml package's tags: an untagged field's key is its name in lower case, and "-" skips it.
func fieldsOf(t reflect.Type, prefix []int) []field {
	var fields []field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		inline := slices.Contains(strings.Split(options, ","), "inline")
		index := slices.Concat(prefix, f.Index)
		switch {
		case inline && f.Type.Kind() == reflect.Struct && (f.IsExported() || f.Anonymous):
			fields = append(fields, fieldsOf(f.Type, index)...)
		case !f.IsExported() || key == "-":
		case inline && f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(f.Type.Elem(), index)...)
		case key == "":
			fields = append(fields, field{strings.ToLower(f.Name), index})
		default:
			fields = append(fields, field{key, index})
		}
	}
	return fields
}

func (f field) in(value reflect.Value) reflect.Value {
	for _, i := range f.index {
		if value.Kind() == reflect.Pointer {
			value = allocate(value)
		}
		value = value.Field(i)
	}
	return value
}
