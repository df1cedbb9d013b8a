package document

import (
	"os"
	"regexp"
	"strings"
)

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// expand makes n the Scalar that template gives with each ${VAR} and ${VAR:-default} replaced, and each $${ as ${.
// As in a shell, the default also stands in for an empty variable. What a variable holds is never expanded again.
func (b *builder) expand(n *Node, template string) {
	n.Kind, n.Text = Scalar, template
	if !strings.Contains(template, "${") {
		return
	}
	var out strings.Builder
	for rest := template; rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		out.WriteString(before)
		if !found {
			break
		}
		if strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			rest = after
			continue
		}

		var inside string
		inside, rest, found = strings.Cut(after, "}")
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		if !found || !variableName.MatchString(name) || strings.Contains(fallback, "${") {
			b.refuse(n, "expected ${NAME} or ${NAME:-default}, not nested, and the value in quotes if the default has "+
				"punctuation; write $${ for a literal ${")
			return
		}
		value, set := os.LookupEnv(name)
		if !set && !hasFallback {
			b.refuse(n, "the environment variable %s is not set; set it, or give a default as in ${NAME:-default}", Quote(name))
			return
		}
		if b.expanded += len(value); b.expanded > maxText {
			b.refuse(n, "the file's variables expand to more than the limit of %d MiB", maxText>>20)
			return
		}
		if value == "" {
			value = fallback
		}
		out.WriteString(value)
		n.template = template
	}
	n.Text = out.String()
}
