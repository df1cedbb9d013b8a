package jsonapi

import "github.com/weirmq/weir/core"

// NextPage returns the ID that follows last in a range's direction, and whether that ID is still in the range.
func NextPage(span core.RangeOptions, last core.ID) (_ core.ID, inRange bool) {
	if span.Reverse {
		next, _ := last.Previous()
		return next, span.Start.Less(last)
	}
	next, _ := last.Next()
	return next, last.Less(span.End)
}
