package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// maxExamples is how many keys of one kind a report names.
const maxExamples = 20

// examples counts keys, and keeps the first few.
type examples struct {
	count int
	lines []string
}

func (e *examples) add(format string, args ...any) {
	if e.count++; e.count <= maxExamples {
		e.lines = append(e.lines, fmt.Sprintf(format, args...))
	}
}

func (e *examples) addName(name string) { e.add("%.200q", name) }

func (e examples) String() string {
	names := slices.Sorted(slices.Values(e.lines))
	if e.count > len(names) {
		names = append(names, "…")
	}
	return fmt.Sprintf("%d (%s)", e.count, strings.Join(names, ", "))
}

func (r *run) printRefusedValues(refused examples) {
	for _, line := range refused.lines {
		r.printLine("refused %s", line)
	}
	if more := refused.count - len(refused.lines); more > 0 {
		r.printLine("refused %d more values", more)
	}
}

// inventory is a server's keys that are not streams.
type inventory struct {
	values []string // in order
	// unlisted says that there are more values than were asked for. values is then empty.
	unlisted bool
	others   map[string]*examples // by type
}

// takeInventory looks at the keys that match a pattern, except for an import's own. It lists up to most values. If
// most is 0, values count as others.
func (s *server) takeInventory(pattern string, most int64) (inventory, error) {
	found, all := map[string]bool{}, inventory{others: map[string]*examples{}}
	err := s.scan(func(names []string) error {
		kinds, err := s.kinds(names)
		for i, kind := range kinds {
			switch {
			case kind == "stream" || kind == noKey || strings.HasPrefix(names[i], importPrefix):
			case !isValue(kind) || most == 0:
				all.others[kind] = cmp.Or(all.others[kind], new(examples))
				all.others[kind].addName(names[i])
			case int64(len(found)) < most:
				found[names[i]] = true
			default:
				all.unlisted = true
			}
		}
		return err
	}, "MATCH", cmp.Or(pattern, "*"))
	if !all.unlisted {
		all.values = slices.Sorted(maps.Keys(found))
	}
	return all, err
}

// otherLines has a line for each type of the other keys.
func (all inventory) otherLines() (lines []string) {
	for _, kind := range slices.Sorted(maps.Keys(all.others)) {
		lines = append(lines, fmt.Sprintf("%s: %v", terminal.Line(kind), all.others[kind]))
	}
	return lines
}

// inBatches passes on items keysAtOnce at a time, and starts a batch again if a connection is closed meanwhile.
func inBatches[T any](r *run, phase string, items []T, work func([]T) error) error {
	done := 0
	for batch := range slices.Chunk(items, keysAtOnce) {
		if err := r.retry(func() error { return work(batch) }); err != nil {
			return err
		}
		done += len(batch)
		r.Progress(phase, int64(done), int64(len(items)))
	}
	return nil
}
