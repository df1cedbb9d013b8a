package access

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/placeholder"
)

// role is the rights of one item of `users`, which all users of a password file share. It does not change.
type role struct {
	config.User      // without credentials
	personal    bool // a pattern or filter has a placeholder
}

var everything = &role{User: config.User{Admin: true}}

func newRole(u config.User) *role {
	r := &role{User: config.User{Admin: u.Admin, Monitor: u.Monitor, PasswordFile: u.PasswordFile, Streams: u.Streams, Subjects: u.Subjects}}
	s := u.Streams
	r.personal = slices.ContainsFunc(slices.Concat(s.Read, s.Consume, s.Write, s.Manage, u.Subjects.Read, u.Subjects.Write), placeholder.In)
	return r
}

// ownRights is a role with its placeholders filled in for one client.
type ownRights struct {
	config.User
	from *role
	// hint is added to a refusal. It names a pattern or filter that was left out, if there is one.
	hint string
}

func (r *role) fill(v placeholder.Values) *ownRights {
	own := &ownRights{User: r.User, from: r}
	each := func(fill func(string) (string, error), lists ...*[]string) {
		for _, list := range lists {
			given := *list
			*list = nil
			for _, text := range given {
				if filled, err := fill(text); err == nil {
					*list = append(*list, filled)
				} else {
					own.hint = fmt.Sprintf(" (%q does not apply: the name or client ID %v)", text, err)
				}
			}
		}
	}
	each(v.Pattern, &own.Streams.Read, &own.Streams.Consume, &own.Streams.Write, &own.Streams.Manage)
	each(v.Filter, &own.Subjects.Read, &own.Subjects.Write)
	return own
}
