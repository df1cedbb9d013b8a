package document

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// MaxErrors is the number of errors that a Report keeps.
const MaxErrors = 20

// Report collects the errors of one document. Each reads "source:line: path: message", less the parts it lacks.
type Report struct {
	Source string // the file's name, or whatever else stands for the document
	// Lazy makes [Parse] hold back the error of a bad value, such as an unset variable, until that value is used.
	Lazy bool

	problems []*problem
	overflow bool
}

type problem struct {
	text  string
	line  int
	node  *Node
	cause error
}

func (p *problem) Error() string { return p.text }
func (p *problem) Unwrap() error { return p.cause }

// Add reports an error at n, unless n already has one. For an Invalid node it reports only an error that Lazy held
// back. The arguments must hold no hidden value: use [Node.Describe].
func (r *Report) Add(n *Node, format string, args ...any) {
	if n.heldError != "" {
		format, args = "%s", []any{n.heldError}
	} else if n.Kind == Invalid {
		return
	}
	if slices.ContainsFunc(r.problems, func(p *problem) bool { return p.node == n }) {
		return
	}
	if len(r.problems) == MaxErrors {
		r.overflow = true
		return
	}
	r.problems = append(r.problems, newProblem(r.Source, n, fmt.Sprintf(format, args...)))
}

// addLine reports an error that belongs to no node. A line of 0 is left out.
func (r *Report) addLine(line int, format string, args ...any) {
	r.Add(&Node{line: line}, format, args...)
}

// Full reports whether errors are being dropped, so that looking for more is wasted work.
func (r *Report) Full() bool { return r.overflow }

// Err returns nil, or the errors in line order, one to a line of text.
func (r *Report) Err() error {
	slices.SortStableFunc(r.problems, func(a, b *problem) int { return a.line - b.line })
	var all []error
	for _, p := range r.problems {
		all = append(all, p)
	}
	if r.overflow {
		all = append(all, newProblem(r.Source, new(Node), fmt.Sprintf("stopped after %d errors", MaxErrors)))
	}
	return errors.Join(all...)
}

// Wrap returns cause as an error at the node that keys lead to from n, which may be nil. The text of cause may
// quote secrets, so Wrap removes the hidden values under n from it.
func Wrap(source string, n *Node, keys []string, cause error) error {
	p := newProblem(source, n.At(keys...), n.At().redact(cause.Error()))
	p.cause = cause
	return p
}

func newProblem(source string, n *Node, message string) *problem {
	if path := n.path(); path != "" {
		message = path + ": " + message
	}
	switch {
	case source != "" && n.line > 0:
		message = source + ":" + strconv.Itoa(n.line) + ": " + message
	case source != "":
		message = source + ": " + message
	case n.line > 0:
		message = "line " + strconv.Itoa(n.line) + ": " + message
	}
	return &problem{text: printable(message), line: n.line, node: n}
}
