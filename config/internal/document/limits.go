package document

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// MaxFileSize is the most bytes that Parse accepts.
const MaxFileSize = 16 << 20

// These limits count what an alias stands for each time that it is used.
const (
	maxDepth = 32
	maxNodes = 4_000_000
	maxText  = 64 << 20
)

var tooDeep = fmt.Sprintf("values are nested more than %d deep", maxDepth)

// expandedSize is the size of a YAML node with its aliases expanded.
type expandedSize struct{ nodes, text, depth int }

// measurer measures each anchored node once, so that a small file which expands to a vast one is refused at once.
type measurer struct {
	report  *Report
	anchors map[*yaml.Node]expandedSize // complete measurements only
}

func withinLimits(root *yaml.Node, report *Report) bool {
	_, ok := measurer{report, make(map[*yaml.Node]expandedSize)}.measure(root)
	return ok
}

func (m measurer) measure(source *yaml.Node) (expandedSize, bool) {
	if source.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so one that is not yet measured encloses this alias or was in an
		// earlier document.
		size, ok := m.anchors[source.Alias]
		if !ok {
			m.report.addLine(source.Line, "an alias must come after the whole of the value that it names")
		}
		return size, ok
	}

	size := expandedSize{nodes: 1, text: len(source.Value)}
	for _, child := range source.Content {
		inner, ok := m.measure(child)
		if !ok {
			return size, false
		}
		size = expandedSize{size.nodes + inner.nodes, size.text + inner.text, max(size.depth, inner.depth+1)}
		if size.depth > maxDepth {
			m.report.addLine(child.Line, "%s", tooDeep)
			return size, false
		}
		if size.nodes > maxNodes || size.text > maxText {
			m.report.addLine(child.Line, "with its aliases expanded, the file exceeds the limit of %d keys and values or %d MiB of text",
				maxNodes, maxText>>20)
			return size, false
		}
	}
	if source.Anchor != "" {
		m.anchors[source] = size
	}
	return size, true
}
