package bind

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/internal/quantity"
)

// bindScalar leaves target as it was if n does not fit.
func (b Binder) bindScalar(n *document.Node, target reflect.Value, parse Parser) {
	if n.Kind != document.Scalar {
		b.Report.Add(n, "%s, got %s%s", expectation(parse), n.Describe(), nullAdvice(n))
		return
	}
	value, err := parse(n.Text)
	if err != nil {
		b.Report.Add(n, "%v, got %s", err, n.Describe())
		return
	}
	target.Set(reflect.ValueOf(value).Convert(target.Type()))
}

// expectation says what parse accepts. It takes that from the error for an empty text.
func expectation(parse Parser) string {
	if _, err := parse(""); err != nil && strings.HasPrefix(err.Error(), "expected ") {
		return err.Error()
	}
	return "expected a single value"
}

func nullAdvice(n *document.Node) string {
	if n.Kind != document.Null {
		return ""
	}
	return "; give one or remove the key, and put quotes around null, ~ or text that starts with # or &"
}

// parserFor returns nil if t is not a single value.
func (b Binder) parserFor(t reflect.Type, n *document.Node) Parser {
	if parse := b.Parsers[t]; parse != nil && (t.Kind() != reflect.Slice || n.Kind == document.Scalar) {
		return parse
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return func(text string) (any, error) { return unmarshalText(t, text, n.Hidden()) }
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return func(text string) (any, error) { return text, nil }
	case t.Kind() == reflect.Bool:
		return func(text string) (any, error) { return quantity.ParseBool(text) }
	case zero.CanInt(), zero.CanUint():
		return func(text string) (any, error) { return parseInteger(text, t.Bits(), zero.CanInt()) }
	case zero.CanFloat():
		return func(text string) (any, error) { return parseFloat(text, t.Bits()) }
	}
	return nil
}

// unmarshalText drops the type's own error for hidden text, since it may repeat any part of it.
func unmarshalText(t reflect.Type, text string, hidden bool) (any, error) {
	value := reflect.New(t)
	err := value.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	if err != nil && hidden {
		err = errors.New("expected a valid value")
	}
	return value.Elem().Interface(), err
}

// wholeNumber is decimal even with a leading zero, and may have underscores between digits.
var wholeNumber = regexp.MustCompile(`^[+-]?\d+(_\d+)*$`)

func parseInteger(text string, bits int, signed bool) (any, error) {
	text = strings.TrimSpace(text)
	if !wholeNumber.MatchString(text) {
		return nil, errors.New("expected a whole number such as 20000")
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "+"), "_", "")
	least, most := int64(0), uint64(math.MaxUint64)>>(64-bits)
	if signed {
		least, most = math.MinInt64>>(64-bits), most>>1
		if number, err := strconv.ParseInt(text, 10, bits); err == nil {
			return number, nil
		}
	} else if number, err := strconv.ParseUint(text, 10, bits); err == nil {
		return number, nil
	}
	return nil, fmt.Errorf("expected a whole number from %d to %d", least, most)
}

func parseFloat(text string, bits int) (any, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), bits)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return nil, errors.New("expected a number such as 1.5")
	}
	return number, nil
}
