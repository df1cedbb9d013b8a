package server

// These commands are the same for hashes and sorted sets. Each function returns the handler for one type.

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/glob"
)

const (
	// maxItems is the most elements that one command on values may set or pick at random. The command
	// is one step, which keeps every other client waiting.
	maxItems = 20_000
	// maxValueArgs leaves room for that many pairs, and for options.
	maxValueArgs = 2*maxItems + 10
)

var (
	errValueArgs = failf("ERR a command on values may have %d arguments", maxValueArgs)
	errItems     = failf("ERR a command may pick %d elements at random", maxItems)
)

// wholeElement returns the form that shows all of an element of that type.
func wholeElement(t core.KeyType) elementForm {
	if t == core.HashKey {
		return showName | showValue
	}
	return showName | showScore
}

func countElements(t core.KeyType) handler {
	return func(c *client, args [][]byte) error {
		all, err := c.tx.Collection(string(args[1]), t)
		c.out.Count(all.Len())
		return err
	}
}

func removeElements(t core.KeyType) handler {
	return func(c *client, args [][]byte) error {
		removed, err := c.tx.RemoveElements(string(args[1]), t, args[2:])
		c.out.Count(removed)
		return err
	}
}

func scanElements(t core.KeyType) handler {
	return func(c *client, args [][]byte) error {
		cursor, err := parseCursor(args[2])
		if err != nil {
			return err
		}
		all, err := c.tx.Collection(string(args[1]), t)
		opts := scanOptions{pattern: "*"}
		if all.Len() > 0 { // Redis does not check the options for a missing key
			opts, err = parseScan(args[3:], t)
		}
		if err != nil {
			return err
		}
		found, next := all.Scan(cursor, opts.count)
		form := wholeElement(t) | scoreAsText
		if opts.noValues {
			form = showName
		}
		c.encode(found.Len(), func() {
			c.out.Array(2).String(strconv.FormatUint(next, 10))
			c.out.elementList(matchingElements(found, opts.pattern), form)
		})
		return nil
	}
}

func matchingElements(all core.Elements, pattern string) core.Elements {
	if pattern == "*" {
		return all
	}
	var matching []core.Element
	for e := range all.All() {
		if glob.Match(pattern, string(e.Name)) {
			matching = append(matching, e)
		}
	}
	return core.ElementsOf(matching)
}

// randomElements returns the handler of HRANDFIELD or ZRANDMEMBER. with is the option that asks for more than names.
func randomElements(t core.KeyType, with string) handler {
	return func(c *client, args [][]byte) error {
		count, form, err := parseRandom(args[2:], t, with)
		if err != nil {
			return err
		}
		all, err := c.tx.Collection(string(args[1]), t)
		switch n := int64(all.Len()); {
		case len(args) == 2 && n == 0:
			c.out.Null()
		case len(args) == 2:
			c.out.bulk(all.At(rand.IntN(all.Len())).Name)
		case count >= n || n == 0:
			c.out.elementList(all.All(), c.out.paired(form))
		case max(count, -count) > maxItems:
			return errItems
		default:
			picked := pickElements(all, int(count))
			if c.out.elementList(picked, c.out.paired(form)); picked.Size() > maxValueReply {
				return errValueReply
			}
		}
		return err
	}
}

func parseRandom(args [][]byte, t core.KeyType, with string) (count int64, form elementForm, err error) {
	if len(args) > 0 {
		count, err = integer(args[0])
	}
	switch {
	case count == math.MinInt64:
		return 0, 0, failf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case err != nil || len(args) < 2:
		return count, showName, err
	case len(args) > 2 || !is(args[1], with):
		return 0, 0, errSyntax
	case max(count, -count) > math.MaxInt64/2:
		return 0, 0, failure("ERR value is out of range")
	}
	return count, wholeElement(t), nil
}

// pickElements returns count different elements at random. With a negative count they may repeat.
func pickElements(all core.Collection, count int) core.Elements {
	picked := make([]core.Element, max(count, -count))
	moved := map[int]int{} // a Fisher-Yates shuffle of the positions, less their original places
	for i := range picked {
		position := rand.IntN(all.Len())
		if count > 0 {
			j := i + rand.IntN(all.Len()-i)
			position, moved[j] = j+moved[j], i+moved[i]-j
		}
		picked[i] = all.At(position)
	}
	return core.ElementsOf(picked)
}
