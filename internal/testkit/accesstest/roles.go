// Package accesstest has the users and certificates with which tests try every operation.
// It is for tests, and may import any package.
package accesstest

import (
	"slices"
	"strings"
	"testing"
)

// Password is every user's.
const Password = "open-sesame"

// Users is a part of a broker.yaml. The rights are to the streams whose names start with s,
// and to the subjects below s. The outsider has all of them, but to others.
const Users = `
users:
  - {name: outsider, password: open-sesame, streams: {manage: [other*]}, subjects: {read: [other.>], write: [other.>]}}
  - {name: reader, password: open-sesame, streams: {read: [s*]}}
  - {name: consumer, password: open-sesame, streams: {consume: [s*]}}
  - {name: writer, password: open-sesame, streams: {write: [s*]}}
  - {name: manager, password: open-sesame, streams: {manage: [s*]}}
  - {name: subscriber, password: open-sesame, subjects: {read: [s.>]}}
  - {name: publisher, password: open-sesame, subjects: {write: [s.>]}}
  - {name: monitor, password: open-sesame, monitor: true}
  - {name: admin, password: open-sesame, admin: true}
`

// Stranger is the role of a client that has not logged in.
const Stranger = "stranger"

// Who may do what, as names with spaces between them. The admin is among all of them.
const (
	Admins      = ""
	Managers    = "manager"
	Readers     = "reader manager"
	Consumers   = "consumer manager"
	Describers  = "reader consumer manager"
	Writers     = "writer manager"
	Subscribers = "subscriber"
	Publishers  = "publisher"
	AllUsers    = "outsider reader consumer writer manager subscriber publisher monitor"
	Anybody     = Stranger + " " + AllUsers
)

// Try has an operation tried in every role, and checks that it was refused in all but those allowed.
func Try(t *testing.T, operation, allowed string, refused func(role string) bool) {
	t.Helper()
	for role := range strings.FieldsSeq(Anybody + " admin") {
		if want := role != "admin" && !slices.Contains(strings.Fields(allowed), role); refused(role) != want {
			t.Errorf("%s as %s: refused is %v, want %v", operation, role, !want, want)
		}
	}
}

// Complete fails for each operation that has not been tried.
func Complete(t *testing.T, operations []string, tried func(operation string) bool) {
	t.Helper()
	if len(operations) == 0 {
		t.Error("there are no operations")
	}
	for _, operation := range operations {
		if !tried(operation) {
			t.Errorf("%s is missing from the table of rights", operation)
		}
	}
}
