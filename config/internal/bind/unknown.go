package bind

import (
	"fmt"
	"slices"
	"strings"
)

// unknownKey returns the message for a key that is not among known.
func unknownKey(key string, known []string) string {
	if len(known) == 0 {
		return "unknown key; no keys are expected here"
	}
	expected := "expected one of: " + strings.Join(known, ", ")
	if name, _, joined := strings.Cut(key, ":"); joined && slices.Contains(known, name) {
		return fmt.Sprintf("unknown key (put a space after %q); %s", name+":", expected)
	}
	if near := nearest(key, known); near != "" {
		return fmt.Sprintf("unknown key (did you mean %q?); %s", near, expected)
	}
	return "unknown key; " + expected
}

// nearest returns the known key that key is most likely a typo of, or "".
func nearest(key string, known []string) string {
	key = strings.ToLower(key)
	best, bestDistance := "", len(key)
	for _, candidate := range known {
		allowed := max(1, len(candidate)/3)
		if len(key) > len(candidate)+allowed {
			continue
		}
		if distance := editDistance(key, candidate); distance <= allowed && distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// editDistance counts the bytes inserted, deleted, replaced or swapped with a neighbour to turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
