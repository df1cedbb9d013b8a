// Package quantity reads durations, sizes and switches as people write them. It imports none of Weir's packages.
//
// An error says what was expected and never repeats the input, which may be a secret.
package quantity

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// maxText keeps the arithmetic on a number cheap.
const maxText = 100

const day = 24 * time.Hour

var durationUnits = map[string]time.Duration{
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

var durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) ?([a-z]*) ?`)

var errDuration = errors.New("expected a duration such as 500ms, 30s, 1h30m or 7d")

// ParseDuration reads one or more numbers, each with a unit of ms, s, m, h or d, and adds them up. Case and spaces
// around a unit do not matter. The result is never negative.
func ParseDuration(text string) (time.Duration, error) {
	text = normalize(text)
	if text == "" || len(text) > maxText {
		return 0, errDuration
	}
	if text[0] == '-' {
		return 0, errors.New("expected a duration that is not negative, such as 30s")
	}
	total := new(big.Rat)
	for text != "" {
		part := durationPart.FindStringSubmatch(text)
		if part == nil {
			return 0, errDuration
		}
		text = text[len(part[0]):]
		if part[2] == "" && text == "" {
			return 0, errors.New("expected a duration with a unit (ms, s, m, h or d) after the number, such as 30s")
		}
		unit, known := durationUnits[part[2]]
		number, ok := new(big.Rat).SetString(part[1])
		if !known || !ok {
			return 0, errDuration
		}
		total.Add(total, number.Mul(number, big.NewRat(int64(unit), 1)))
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanoseconds.IsInt64() {
		return 0, errors.New("expected a duration of at most 106751d")
	}
	return time.Duration(nanoseconds.Int64()), nil
}

// normalize lowers the case, trims the ends, and turns each run of any kind of space into one ASCII space.
func normalize(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(text)), " ")
}

// sizeSyntax is narrower than humanize's, which would read "1,5GB" as 15GB and "1.000" as one byte.
var sizeSyntax = regexp.MustCompile(`^(\d+ ?b?|(\d+(\.\d+)?|\.\d+) ?[kmgtpe]i?b?)$`)

// ParseSize reads a whole number of bytes, or a number with a unit: KB, MB, GB and so on are powers of 1000, and KiB,
// MiB, GiB powers of 1024. Case and spaces before the unit do not matter. The result is never negative.
func ParseSize(text string) (int64, error) {
	text = normalize(text)
	if strings.Contains(text, ",") {
		return 0, errors.New("expected a size without a comma, such as 1500KB or 1.5MB")
	}
	if len(text) > maxText || !sizeSyntax.MatchString(text) {
		return 0, errors.New("expected a size such as 8MiB")
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, errors.New("expected a size below 8EiB")
	}
	return int64(size), nil
}

// ParseBool reads true, yes or on, and their opposites, in any case.
func ParseBool(text string) (bool, error) {
	switch normalize(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

// ParseWhenFull reports whether a full stream refuses, rather than drop its oldest entries.
func ParseWhenFull(text string) (refuse bool, _ error) {
	switch strings.ReplaceAll(normalize(text), "_", "-") {
	case "drop-oldest":
		return false, nil
	case "refuse":
		return true, nil
	}
	return false, errors.New("expected drop-oldest or refuse")
}
