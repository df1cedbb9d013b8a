package natsbridge

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestAnyTextIsMadeSafe(t *testing.T) {
	pieces := rapid.SampledFrom([]string{".", "*", ">", " ", "\t", "\r", "\n", "\x00", "\x7f", "\xff", "%", ":", "é", "a", "$JS.API.", "_INBOX."})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")
		safe, name, value := safeSubject(text), safeName(text), safeValue(text)
		if tokens := "." + safe + "."; strings.ContainsAny(safe, " \t\r\n\x00") || !utf8.ValidString(safe) || isInternalSubject(safe) ||
			strings.Contains(tokens, "..") || strings.Contains(tokens, ".*.") || strings.Contains(tokens, ".>.") || safeSubject(safe) != safe {
			t.Errorf("subject %q", safe)
		}
		if name == "" || strings.ContainsAny(name, ": \t\r\n>é") || !utf8.ValidString(name) {
			t.Errorf("name %q", name)
		}
		if strings.ContainsAny(value, "\r\n\x00") || strings.TrimSpace(value) != value || !utf8.ValidString(value) {
			t.Errorf("value %q", value)
		}
	})
}
