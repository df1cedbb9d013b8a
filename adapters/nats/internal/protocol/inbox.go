package protocol

import "strings"

// An inbox is inboxPrefix followed by a token that is too long to guess. Clients' own tokens have 22 bytes.
// Publishing to an inbox needs no right, unless a stream captures the subject or a push consumer delivers to it.
const (
	inboxPrefix   = "_INBOX."
	minInboxToken = 16
)

// InboxToken returns the token of the inbox that a subject or filter lies in, or "" if it lies in none.
func InboxToken(subject string) string {
	rest, ok := strings.CutPrefix(subject, inboxPrefix)
	if token, _, _ := strings.Cut(rest, "."); ok && len(token) >= minInboxToken {
		return token
	}
	return ""
}

// InShortInbox reports whether a subject or filter lies in an inbox whose token could be guessed. nats.go uses a token
// of 6 bytes for the answers to asynchronous publishes.
func InShortInbox(subject string) bool {
	rest, ok := strings.CutPrefix(subject, inboxPrefix)
	token, _, _ := strings.Cut(rest, ".")
	return ok && len(token) < minInboxToken && token != "*" && token != ">"
}
