package document

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// This file explains the mistakes of typing and pasting that YAML would misread, or refuse with no hint of the cause.

const (
	oddSpaceAdvice = "this line has a no-break or other special space where YAML needs a plain one"
	curlyAdvice    = `YAML does not take curly quotes for quotes; use " or '`
)

var (
	tabIndent = regexp.MustCompile(`^[ -]*\t`)

	// oddSpace finds a space other than ASCII's in the indentation or after a colon.
	oddSpace = regexp.MustCompile(`(^[ -]*|:)([^\P{Zs} ]|\x{200b})`)

	curlyQuotes = regexp.MustCompile(`(?s)^[“”„‘’].*[“”‘’]$`)
)

// layoutMistake returns what is wrong with a line at a syntax error, or "".
func layoutMistake(line []byte) string {
	switch {
	case tabIndent.Match(line):
		return "this line is indented with a tab; YAML needs spaces"
	case oddSpace.Match(line):
		return oddSpaceAdvice
	case bytes.HasPrefix(line, []byte("```")):
		return "this line is a Markdown code fence; remove it"
	}
	return ""
}

// keyMistake returns why the key at mapping.Content[i] cannot be what was meant, or "". It shows no text.
func keyMistake(mapping *yaml.Node, i int) string {
	key := followAlias(mapping.Content[i])
	switch {
	case key.Kind != yaml.ScalarNode:
		return "a key must be plain text; put text that starts with { or [ in quotes"
	case key.Style == 0 && oddSpace.MatchString(key.Value):
		return oddSpaceAdvice
	case curlyQuoted(key):
		return curlyAdvice
	case i > 0 && mapping.Style&yaml.FlowStyle != 0 && splitSecret(mapping.Content[i-2:i+2]):
		return "a secret is followed by a key with no value; put the secret in quotes if it contains a comma"
	}
	return ""
}

// splitSecret reports whether two keys and their values are what {password: ab,cd} gives.
func splitSecret(pairs []*yaml.Node) bool {
	key, value, nextKey, nextValue := pairs[0], pairs[1], pairs[2], pairs[3]
	return isSecretKey(key.Value) && value.Kind == yaml.ScalarNode && value.Style == 0 &&
		nextKey.Line == value.Line && isNull(nextValue)
}

func curlyQuoted(source *yaml.Node) bool {
	return source.Style == 0 && curlyQuotes.MatchString(source.Value)
}
