package mqtttopic

import (
	"slices"
	"strings"
)

// Match reports whether topic matches filter, which must have passed
// CheckFilter. "a/#" matches "a" itself, and a filter that starts with a wildcard
// matches no topic that starts with "$".
func Match(filter, topic string) bool {
	if Hides(filter, topic) {
		return false
	}
	for {
		want, filterRest, filterGoesOn := strings.Cut(filter, "/")
		if want == anyTail {
			return true
		}
		got, topicRest, topicGoesOn := strings.Cut(topic, "/")
		if want != anyLevel && want != got {
			return false
		}
		if !filterGoesOn || !topicGoesOn {
			return filterGoesOn == topicGoesOn || filterRest == anyTail
		}
		filter, topic = filterRest, topicRest
	}
}

// Overlap reports whether some topic matches both filters, which must have passed CheckFilter.
func Overlap(a, b string) bool {
	if Hides(a, b) || Hides(b, a) {
		return false
	}
	for {
		levelA, restA, moreA := strings.Cut(a, "/")
		levelB, restB, moreB := strings.Cut(b, "/")
		if levelA == anyTail || levelB == anyTail {
			return true
		}
		if levelA != anyLevel && levelB != anyLevel && levelA != levelB {
			return false
		}
		if !moreA || !moreB {
			return moreA == moreB || restA == anyTail || restB == anyTail
		}
		a, b = restA, restB
	}
}

// Hides reports whether filter starts with a wildcard and topic with "$". MQTT says that these do not match.
func Hides(filter, topic string) bool {
	return strings.HasPrefix(topic, "$") && (strings.HasPrefix(filter, anyLevel) || strings.HasPrefix(filter, anyTail))
}

// Disjoint returns sorted filters of which no two overlap, and which match every
// topic that the given ones do. Filters that overlap only in part become one
// that matches more than both: "a/+/c" and "a/b/+" become "a/+/+".
func Disjoint(filters []string) []string {
	var disjoint []string
	for _, filter := range slices.Sorted(slices.Values(filters)) {
		for {
			i := slices.IndexFunc(disjoint, func(other string) bool { return Overlap(filter, other) })
			if i < 0 {
				break
			}
			filter = cover(filter, disjoint[i])
			disjoint = slices.Delete(disjoint, i, i+1)
		}
		disjoint = append(disjoint, filter)
	}
	slices.Sort(disjoint)
	return disjoint
}

// cover returns the narrowest filter that includes two overlapping ones.
func cover(a, b string) string {
	levels, others := strings.Split(a, "/"), strings.Split(b, "/")
	for i, level := range levels {
		if i == len(others) || level == anyTail || others[i] == anyTail {
			return strings.Join(append(levels[:i], anyTail), "/")
		}
		if level != others[i] {
			levels[i] = anyLevel
		}
	}
	if len(others) > len(levels) {
		levels = append(levels, anyTail)
	}
	return strings.Join(levels, "/")
}
