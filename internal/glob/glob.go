// Package glob matches the patterns of Redis's KEYS, SCAN and PSUBSCRIBE. It imports no other package of Weir's.
package glob

// Match reports whether all of s matches pattern. Both are bytes, and no pattern is invalid:
//
//	a*       any run of bytes, after an a
//	a?       any one byte, after an a
//	[ab]     one of the bytes; an unclosed class runs to the end of the pattern
//	[a-c]    one of a range, in either direction; bytes compare as signed, as they do in Redis on x86
//	[^ab]    any byte but these
//	\*       the byte after the backslash; a last backslash stands for itself
//
// As with KEYS, an empty s matches only "" and "*". Match does not allocate, and takes at most about
// len(pattern) * len(s) steps.
func Match(pattern, s string) bool {
	if s == "" {
		return pattern == "" || pattern == "*"
	}
	// Only the latest star ever needs to take more bytes: whatever an earlier one could take, it can take instead.
	var afterStar, retry string
	for s != "" {
		if pattern != "" {
			if pattern[0] == '*' {
				pattern = pattern[1:]
				if pattern == "" {
					return true
				}
				afterStar, retry = pattern, s
				continue
			}
			if rest, ok := matchByte(pattern, s[0]); ok {
				pattern, s = rest, s[1:]
				continue
			}
		}
		if retry == "" {
			return false
		}
		retry = retry[1:]
		pattern, s = afterStar, retry
	}
	for pattern != "" && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return pattern == ""
}

// matchByte matches c against the first element of pattern, which is not a star, and returns what follows it.
func matchByte(pattern string, c byte) (rest string, ok bool) {
	switch {
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	}
	return pattern[1:], pattern[0] == c
}

// matchClass is matchByte for the text after an opening bracket.
func matchClass(class string, c byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	found := false
	for class != "" {
		switch {
		case class[0] == ']':
			return class[1:], found != negated
		case class[0] == '\\' && len(class) > 1:
			found = found || class[1] == c
			class = class[2:]
		case len(class) > 2 && class[1] == '-':
			from, to := int8(class[0]), int8(class[2])
			found = found || min(from, to) <= int8(c) && int8(c) <= max(from, to)
			class = class[3:]
		default:
			found = found || class[0] == c
			class = class[1:]
		}
	}
	return "", found != negated
}
