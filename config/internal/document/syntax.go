package document

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// maxSearchedText is the size up to which a text is parsed repeatedly to find the very line of a syntax error.
const maxSearchedText = 256 << 10

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

const quoteAdvice = "put a value in quotes if it starts with one of * & ! > | % @ ` or contains \": \""

// syntaxAdvice is keyed by part of the parser's message. The first match counts.
var syntaxAdvice = []struct{ contains, advice string }{
	{"expected ',' or", "close the bracket, and put quotes around a value that contains any of , ? [ ] { }"},
	{"expected key", "check the indentation, and that nothing follows a closing quote"},
	{"expected '-'", "check the indentation"},
	{"expected ':'", "write key: value, with a space after the colon"},
	{"mapping values are not allowed", "check the indentation and the colon on the line above, and put quotes around a value that contains \": \""},
	{"escape", "put text that has backslashes in single quotes"},
	{"hexdecimal", "put text that has backslashes in single quotes"},
	{"end of stream", "close the quote"},
	{"", quoteAdvice},
}

// reportSyntax rewords err, which parseYAML returned for text.
func reportSyntax(text []byte, err error, report *Report) {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	line = max(line, 1)
	message := parts[2]
	switch {
	case strings.HasPrefix(message, "unknown anchor"):
		message = "an alias names no anchor" // the name may be an unquoted password
	case strings.HasPrefix(message, "exceeded max depth"):
		report.addLine(line, "%s", tooDeep)
		return
	}

	lines := slices.Collect(bytes.Lines(text))
	where := "invalid YAML on or after this line"
	if len(text) <= maxSearchedText {
		line, where = firstFailingLine(lines, err), "invalid YAML"
	}
	// A line that has lost its colon reads as the start of a longer value, so the parser fails only on the next.
	for _, suspect := range []int{line, line - 1} {
		if suspect < 1 || suspect > len(lines) {
			continue
		}
		if cause := layoutMistake(lines[suspect-1]); cause != "" {
			report.addLine(suspect, "%s", cause)
			return
		}
	}
	for _, known := range syntaxAdvice {
		if strings.Contains(message, known.contains) {
			report.addLine(line, "%s: %s; %s", where, message, known.advice)
			return
		}
	}
}

// firstFailingLine returns the number of lines it takes to bring about err. The parser's own line is often where the
// enclosing block begins, or one short, or missing.
func firstFailingLine(lines [][]byte, err error) int {
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, early := parseYAML(bytes.Join(lines[:i+1], nil))
		return early != nil && early.Error() == err.Error()
	})
}
