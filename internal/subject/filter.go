// Package subject matches dotted names against filters with NATS wildcards.
//
// A subject is any bytes, split into tokens at each '.'. Its tokens may be empty, and '*' and '>' are plain text in
// it. In a filter, the token "*" stands for any one token, and a last token ">" for one or more.
// It imports no other package of Weir's.
package subject

import (
	"errors"
	"fmt"
	"strings"
)

const (
	anyToken = "*"
	anyTail  = ">"

	maxFilterBytes  = 4096
	maxFilterTokens = 128
)

// CheckFilter returns an error that says what is wrong with filter, or nil. A filter has at most 4,096 bytes and 128
// tokens, no empty token, no ASCII whitespace or control character, and wildcards only as whole tokens, ">" last.
// The error does not repeat the filter.
func CheckFilter(filter string) error {
	if filter == "" {
		return errors.New("the filter is empty")
	}
	if len(filter) > maxFilterBytes {
		return fmt.Errorf("the filter has %d bytes, and the limit is %d", len(filter), maxFilterBytes)
	}
	tokens := strings.Count(filter, ".") + 1
	if tokens > maxFilterTokens {
		return fmt.Errorf("the filter has %d tokens, and the limit is %d", tokens, maxFilterTokens)
	}
	position := 0
	for token := range strings.SplitSeq(filter, ".") {
		position++
		switch {
		case token == "":
			return fmt.Errorf("token %d is empty: a dot must stand between two tokens", position)
		case strings.ContainsFunc(token, isSpaceOrControl):
			return fmt.Errorf("token %d contains whitespace or a control character", position)
		case token == anyTail && position < tokens:
			return errors.New(`">" must be the last token`)
		case len(token) > 1 && strings.ContainsAny(token, anyToken+anyTail):
			return fmt.Errorf(`token %d has a wildcard inside it: "*" and ">" must be whole tokens, as in "orders.*"`, position)
		}
	}
	return nil
}

func isSpaceOrControl(r rune) bool { return r <= ' ' || r == 0x7f }

// Match reports whether subject matches filter, which must have passed [CheckFilter].
func Match(filter, subject string) bool {
	for {
		want, filterRest, filterGoesOn := strings.Cut(filter, ".")
		if want == anyTail {
			return true
		}
		got, subjectRest, subjectGoesOn := strings.Cut(subject, ".")
		if want != anyToken && want != got {
			return false
		}
		if !filterGoesOn || !subjectGoesOn {
			return filterGoesOn == subjectGoesOn
		}
		filter, subject = filterRest, subjectRest
	}
}

// Overlap reports whether some subject matches both filters, which must have passed [CheckFilter].
func Overlap(a, b string) bool {
	for {
		tokenA, restA, moreA := strings.Cut(a, ".")
		tokenB, restB, moreB := strings.Cut(b, ".")
		if tokenA == anyTail || tokenB == anyTail {
			return true
		}
		if tokenA != anyToken && tokenB != anyToken && tokenA != tokenB {
			return false
		}
		if !moreA || !moreB {
			return moreA == moreB
		}
		a, b = restA, restB
	}
}

// Covers reports whether every subject that matches inner matches outer. Both must have passed [CheckFilter].
func Covers(outer, inner string) bool {
	for {
		want, outerRest, outerGoesOn := strings.Cut(outer, ".")
		got, innerRest, innerGoesOn := strings.Cut(inner, ".")
		if want == anyTail || got == anyTail {
			return want == anyTail
		}
		if want != anyToken && want != got {
			return false
		}
		if !outerGoesOn || !innerGoesOn {
			return outerGoesOn == innerGoesOn
		}
		outer, inner = outerRest, innerRest
	}
}
