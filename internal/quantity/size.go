package quantity

import (
	"errors"
	"math"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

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
