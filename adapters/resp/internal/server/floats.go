package server

// Redis reads numbers with C's strtod, and adds to strings in a long double. These functions give the same results.

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const errFloat = failure("ERR value is not a valid float")

// maxFloatText is the longest text that can be a number.
const maxFloatText = 5<<10 - 1

var hexFloat = regexp.MustCompile(`^[+-]?0[xX]([[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)$`)

// floatText returns a number in a form that Go reads as C reads the original. Go allows underscores, and needs an
// exponent after hexadecimal digits.
func floatText(arg []byte) (_ string, ok bool) {
	if len(arg) > maxFloatText || bytes.IndexByte(arg, '_') >= 0 {
		return "", false
	} else if bytes.ContainsAny(arg, "xX") && hexFloat.Match(arg) {
		return string(arg) + "p0", true
	}
	return string(arg), true
}

// strtod reads a float that is not NaN. inRange is false if the result is infinite or zero only by rounding.
func strtod(arg []byte) (f float64, inRange, ok bool) {
	text, ok := floatText(arg)
	f, err := strconv.ParseFloat(text, 64)
	if !ok || math.IsNaN(f) || err != nil && !math.IsInf(f, 0) {
		return 0, false, false
	}
	return f, err == nil && (f != 0 || isZero(text)), true
}

// isZero reports whether all the digits of a number before its exponent are 0.
func isZero(text string) bool {
	rest := strings.TrimLeft(text, "+-0.xX")
	return rest == "" || rest[0]|' ' == 'p' || rest[0]|' ' == 'e' && !strings.ContainsAny(text, "xX")
}

func parseScore(arg []byte) (float64, error) {
	if f, inRange, _ := strtod(arg); inRange {
		return f, nil
	}
	return 0, errFloat
}

// The long double of x86-64 has 64 bits of precision, and these binary exponents.
const longPrecision, longMinExponent, longMaxExponent = 64, -16444, 16384

// parseLong reads a long double, which may be infinite.
func parseLong(arg []byte, invalid failure) (*big.Float, error) {
	text, _ := floatText(arg)
	f, inRange, ok := strtod(arg)
	if inRange && (math.IsInf(f, 0) || f == 0) {
		return big.NewFloat(f), nil
	} else if ok {
		long, _, err := big.ParseFloat(text, 0, longPrecision, big.ToNearestEven)
		if err == nil && long.Sign() != 0 && fitsLong(long) {
			return long, nil
		}
	}
	return nil, invalid
}

func fitsLong(f *big.Float) bool {
	return !f.IsInf() && f.MantExp(nil) >= longMinExponent && f.MantExp(nil) <= longMaxExponent
}

// addLong returns the sum of two long doubles, or nil if that is not finite.
func addLong(a, b *big.Float) *big.Float {
	if !a.IsInf() && !b.IsInf() {
		if sum := new(big.Float).SetPrec(longPrecision).Add(a, b); fitsLong(sum) {
			return sum
		}
	}
	return nil
}

// formatLong returns a finite long double with up to 17 decimals.
func formatLong(f *big.Float) []byte {
	if f.MantExp(nil) < -64 { // it rounds to zero, and writing it out first would be slow
		return []byte("0")
	}
	text := bytes.TrimSuffix(bytes.TrimRight(f.Append(nil, 'f', 17), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}
