// Package excerpt reads a few keys of a configuration file. An operator's shell
// seldom has the variables that hold the broker's passwords, and needs none of them.
package excerpt

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirmq/weir/config"
)

// longestFile is more than any configuration may have.
const longestFile = 64 << 20

// YAML takes the braces of a variable for its own, so noncharacters stand in for them.
var (
	variable = regexp.MustCompile(`\$\{([^{}\n]*)\}`)
	unmask   = strings.NewReplacer("\ufdd0", "{", "\ufdd1", "}")
)

// Load returns the configuration of the keys that choose makes of a file's own.
// If that cannot be had, the error is the whole file's, so its lines are right.
func Load(path string, choose func(all map[string]any) map[string]any) (*config.Config, error) {
	cfg, err := load(path, choose)
	if err != nil {
		if _, whole := config.Load(path); whole != nil {
			return nil, whole
		}
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return cfg, nil
}

func load(path string, choose func(map[string]any) map[string]any) (*config.Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(f, longestFile), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(variable.ReplaceAll(text, []byte("$$\ufdd0${1}\ufdd1")), &document); err != nil {
		return nil, err
	}
	keepAsTyped(&document)
	var all map[string]any
	if err := document.Decode(&all); err != nil {
		return nil, err
	}
	var chosen yaml.Node
	if err := chosen.Encode(choose(all)); err != nil {
		return nil, err
	}
	restore(&chosen)
	if text, err = yaml.Marshal(&chosen); err != nil {
		return nil, err
	}
	return config.Parse(text, path)
}

// keepAsTyped makes text of what YAML would write back differently, such as 0123 or a date.
func keepAsTyped(n *yaml.Node) {
	if n.Kind == yaml.ScalarNode && n.Tag != "!!null" && n.Tag != "!!merge" {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		keepAsTyped(child)
	}
}

func restore(n *yaml.Node) {
	n.Value = unmask.Replace(n.Value)
	for _, child := range n.Content {
		restore(child)
	}
}

// Only returns those of the named keys that all has.
func Only(all map[string]any, names ...string) map[string]any {
	some := map[string]any{}
	for _, name := range names {
		if value, ok := all[name]; ok {
			some[name] = value
		}
	}
	return some
}
