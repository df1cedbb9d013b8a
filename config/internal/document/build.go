package document

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// builder copies a YAML tree that is within the limits into Nodes.
type builder struct {
	report   *Report
	masked   bool // the braces of references were masked for the parser
	expanded int  // bytes taken from variables so far
}

var unmask = strings.NewReplacer(maskedOpen, "{", maskedClose, "}")

func (b *builder) text(source *yaml.Node) string {
	if b.masked {
		return unmask.Replace(source.Value)
	}
	return source.Value
}

func followAlias(source *yaml.Node) *yaml.Node {
	if source.Kind == yaml.AliasNode {
		return source.Alias
	}
	return source
}

// fill gives n, which already has its place in the tree, the value of source.
func (b *builder) fill(n *Node, source *yaml.Node) {
	source = followAlias(source)
	switch {
	case source.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, source.Tag):
		b.refuse(n, "YAML tags are not supported; put a value that starts with ! in quotes")
	case source.Kind == yaml.MappingNode:
		n.Kind = Mapping
		b.addKeys(n, source, make(map[string]bool, len(source.Content)/2))
	case source.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range source.Content {
			b.add(n, n.nextIndex(), item.Line, item)
		}
	case curlyQuoted(source):
		b.refuse(n, "%s", curlyAdvice)
	case isNull(source):
		n.Text = source.Value
	default:
		b.expand(n, b.text(source))
	}
}

// plainTags do not change the meaning of their values.
var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

func (b *builder) add(parent *Node, key string, line int, source *yaml.Node) {
	child := parent.newChild(key, line)
	parent.Children = append(parent.Children, child)
	b.fill(child, source)
}

func (b *builder) refuse(n *Node, format string, args ...any) {
	if b.report.Lazy {
		n.heldError = fmt.Sprintf(format, args...)
	} else {
		b.report.Add(n, format, args...)
	}
	n.Kind = Invalid
}

// addKeys adds to n the keys of a YAML mapping that are not yet taken, and then those that it merges in with <<. So
// a mapping's own keys win over merged ones, and earlier merged ones over later.
func (b *builder) addKeys(n *Node, source *yaml.Node, taken map[string]bool) {
	var merged *yaml.Node
	lines := make(map[string]int, len(source.Content)/2)
	for i := 0; i < len(source.Content); i += 2 {
		line, keySource, value := source.Content[i].Line, followAlias(source.Content[i]), source.Content[i+1]
		if cause := keyMistake(source, i); cause != "" {
			b.report.addLine(line, "%s", cause)
			continue
		}
		key := b.text(keySource)
		if first, repeated := lines[key]; repeated {
			b.report.Add(n.newChild(key, line), "duplicate key; it is first given on line %d", first)
			continue
		}
		lines[key] = line
		if keySource.Tag == "!!merge" {
			merged = value
		} else if !taken[key] {
			taken[key] = true
			b.add(n, key, line, value)
		}
	}
	if merged != nil {
		b.merge(n, merged, taken)
	}
}

func (b *builder) merge(n *Node, merged *yaml.Node, taken map[string]bool) {
	sources := []*yaml.Node{merged}
	if list := followAlias(merged); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		if mapping := followAlias(source); mapping.Kind == yaml.MappingNode {
			b.addKeys(n, mapping, taken)
		} else {
			b.report.addLine(source.Line, "<< merges keys and values, as in <<: *name or <<: [*first, *second]")
		}
	}
}
