// Package cycle finds a loop in a directed graph of names. It imports no other package of Weir's.
package cycle

import (
	"fmt"
	"slices"
	"strings"
)

// Find returns a path that ends where it began and can be reached from one of the
// starts, or nil. next gives the names that a name leads to.
func Find(starts []string, next func(string) []string) []string {
	var path []string
	onPath := map[string]bool{} // false: leads to no loop
	var visit func(names []string) []string
	visit = func(names []string) []string {
		for _, name := range names {
			if open, seen := onPath[name]; open {
				return append(path[slices.Index(path, name):], name)
			} else if seen {
				continue
			}
			path, onPath[name] = append(path, name), true
			if loop := visit(next(name)); loop != nil {
				return loop
			}
			path, onPath[name] = path[:len(path)-1], false
		}
		return nil
	}
	return visit(starts)
}

// Describe quotes a loop's names, or the first few of them.
func Describe(loop []string) string {
	const most = 8
	quoted := make([]string, min(len(loop), most))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%.200q", loop[i])
	}
	if len(loop) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, " to ")
}
