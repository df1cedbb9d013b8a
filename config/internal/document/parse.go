package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the root of the one YAML document in data, which is a Null if there is none. Errors go to report.
// After one that leaves nothing to check further, the root is Invalid.
func Parse(data []byte, report *Report) *Node {
	invalid := &Node{Kind: Invalid}
	text, ok := decodeText(data, report)
	if !ok {
		return invalid
	}

	documents, err := parseYAML(text)
	masked := err != nil && reference.Match(text)
	if masked {
		text = reference.ReplaceAll(text, []byte("$$"+maskedOpen+"${1}"+maskedClose))
		documents, err = parseYAML(text)
	}
	switch {
	case err != nil:
		reportSyntax(text, err, report)
		return invalid
	case len(documents) == 0:
		return new(Node)
	case len(documents) > 1:
		report.addLine(documents[1].Line, "a second YAML document starts here; remove the --- so that there is one")
		return invalid
	}

	source := documents[0].Content[0]
	if !withinLimits(source, report) {
		return invalid
	}
	root := &Node{line: source.Line}
	b := builder{report: report, masked: masked}
	b.fill(root, source)
	return root
}

// YAML takes the braces of an unquoted ${VAR} inside {...} or [...] for its own. A text that does not parse is
// therefore tried again with those braces masked by two of the code points that Unicode sets aside for internal use.
const (
	maskedOpen  = "\ufdd0"
	maskedClose = "\ufdd1"
)

var reference = regexp.MustCompile(`\$\{([^{}\n]*)\}`)

// decodeText returns data as UTF-8 without a byte order mark. It refuses the characters that the YAML parser would,
// because the parser gives no line for them.
func decodeText(data []byte, report *Report) ([]byte, bool) {
	if len(data) > MaxFileSize {
		report.addLine(0, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return nil, false
	}
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		report.addLine(0, "%v", err)
		return nil, false
	}
	line := 1
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		switch {
		case r == utf8.RuneError && size == 1, r == 0:
			report.addLine(line, "the text is not UTF-8; save the file as UTF-8")
			return nil, false
		case r == '\n':
			line++
		case unicode.IsControl(r) && r != '\t' && r != '\r':
			report.addLine(line, "the control character %U is not allowed", r)
			return nil, false
		}
	}
	return text, true
}

// parseYAML returns the documents that have content, and stops at the second.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for len(documents) < 2 {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

func isNull(source *yaml.Node) bool { return source.Kind == yaml.ScalarNode && source.Tag == "!!null" }
